from tests.support.command_line import manifest
from tests.support.explorer import files, use
from tests.support.findings import node, running, spread, workload

NAMES = [f"ip-10-42-{n}-124.eu-west-1.compute.internal" for n in (25, 49, 81)]


def test_a_plan_leaves_its_preview_in_view_and_names_nodes_as_the_grid_does(tmp_path):
    nodes = [node(name, f"zone-{zone}") for name, zone in zip(NAMES, "abc", strict=True)]
    web = workload(replicas=6, topologySpreadConstraints=[spread()])
    pods = running(web, *[NAMES[0]] * 5, NAMES[1])

    async def script(user):
        await user.press("w")
        await user.type("Rebalance")
        await user.press("enter")
        assert "5→2" in user.screen
        assert "node 25-124  node 81-124" in user.screen
        assert "y copy the commands" in user.screen
        await user.press("escape", "w")
        await user.type("Upgrade every node group")
        await user.press("enter")
        assert "Groups, in order" in user.screen
        assert "enter try it  esc back" in user.screen

    use(files(manifest(tmp_path / "cluster.yaml", *nodes, *pods)), script)


def test_an_upgrade_that_sticks_says_so_and_names_what_is_unchecked(tmp_path):
    nodes = [node(name, f"zone-{zone}") for name, zone in zip(NAMES, "abc", strict=True)]
    budget = {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "web"},
        "spec": {"maxUnavailable": 0, "selector": {"matchLabels": {"app": "web"}}},
    }
    unknown = {
        "apiVersion": "serving.knative.dev/v1",
        "kind": "Service",
        "metadata": {"name": "big"},
        "spec": {"template": {"spec": {"containers": [{"image": "big"}]}}},
    }

    async def script(user):
        def caption():
            return "".join(each.text for each in user.explorer.bench.frame.caption)

        await user.command("Upgrade every node group")
        page = " ".join(each.text for line in user.app.screen.panel._wrapped for each in line)
        assert "leaves out what is unchecked: Service/big." in " ".join(page.split())
        await user.press("enter")
        assert "carried out" not in caption()
        assert "is blocked. It cannot evict web-0 from node 25-124: " in caption()
        assert "spec." not in caption()
        await user.press("]")
        assert user.explorer.bench.frame.mode == "replay"
        user.explorer.inspector.open("steps")
        await user.settle()
        assert "web-0 is evicted from node 25-124" in user.screen, user.screen
        assert "compute.internal" not in caption() + user.screen

    objects = (*nodes, *running(workload(), *NAMES), budget, unknown)
    use(files(manifest(tmp_path / "cluster.yaml", *objects)), script, (160, 48))
