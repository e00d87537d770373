from tests.support.explorer import demo, use


def members_by_zone(user):
    placement = user.explorer.placement
    zones = [placement.nodes.named(pod.node).zone for pod in placement.pods()]
    return [zones.count(zone) for zone in ("zone-a", "zone-b", "zone-c")]


def test_min_domains_typed_into_the_form_spreads_the_whole_group_in_one_step():
    async def script(user):
        assert sorted(members_by_zone(user)) == [0, 1, 2]
        await user.press("enter", "down", "enter")
        assert "all 3 workloads" in user.screen
        await user.press("down", "down", "down", "backspace", "3", "enter")
        assert members_by_zone(user) == [1, 1, 1]
        assert [node.zone for node in user.explorer.placement.nodes if node.planned] == ["zone-c"]
        await user.press("u")
        assert sorted(members_by_zone(user)) == [0, 1, 2]
        assert not any(node.planned for node in user.explorer.placement.nodes)

    use(demo("min-domains"), script, (120, 36))
