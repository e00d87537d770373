"""The sizes of an Argo Rollout's ReplicaSets on the way to a new revision."""

from collections import Counter

import pytest

from podgrid_engine.cluster.pod_store import EventType
from podgrid_engine.findings.run import check
from podgrid_engine.formats.manifests import documents_from
from podgrid_engine.model.document import Generated
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.paths import with_value
from podgrid_engine.model.podspec import REQUIRED
from podgrid_engine.whatif.rollout import Rollout
from podgrid_engine.workloads.operators.argo import split_by_weight
from tests.support.findings import opened
from tests.support.operators import argo_rollout, states

SHOP = "default/Rollout/shop"
ROUTED = {"trafficRouting": {"nginx": {"stableIngress": "shop"}}}
APART = {"labelSelector": {"matchLabels": {"app": "shop"}}, "topologyKey": HOSTNAME}


def weights(*values):
    return [step for each in values for step in ({"setWeight": each}, {"pause": {}})]


def rollout(replicas, apart=False, **strategy):
    body = argo_rollout(replicas=replicas, strategy=strategy)
    rule = {"podAntiAffinity": {REQUIRED: [APART]}} if apart else None
    return with_value(body, ("spec", "template", "spec", "affinity"), rule)


def with_image(body, image):
    changed = with_value(body, ("spec", "template", "spec", "containers", 0, "image"), image)
    return Rollout(documents_from([changed], Generated("change"), "default"))


def rolled(body, **options):
    return opened(body, **options).apply(with_image(body, "app:2"))


def sizes(session):
    """The new and the old pods, as "new+old", after each run of creations or of deletions."""
    revision, counts, seen = session.placement.workloads[SHOP].revision, Counter(), []
    for event in session.placement.events:
        if change := {EventType.CREATED: 1, EventType.DELETED: -1}.get(event.what):
            is_new = event.pod.revision == revision
            counts[is_new] += change
            if seen and seen[-1][0] == (is_new, change):
                seen.pop()
            seen.append(((is_new, change), f"{counts[True]}+{counts[False]}"))
        elif event.what is EventType.PLACED and seen:
            seen[-1] = None, seen[-1][1]
    return " ".join(size for _, size in seen[1:])


SPLITS = {
    (0, False): {0: (0, 0), 50: (0, 0), 100: (0, 0)},
    (1, False): {0: (0, 1), 1: (0, 1), 49: (0, 1), 50: (1, 0), 99: (1, 0), 100: (1, 0)},
    (1, True): {0: (0, 1), 1: (1, 1), 49: (1, 1), 50: (1, 1), 99: (1, 1), 100: (1, 0)},
    (2, False): {0: (0, 2), 1: (1, 1), 50: (1, 1), 99: (1, 1), 100: (2, 0)},
    (2, True): {0: (0, 2), 1: (1, 2), 50: (1, 1), 99: (2, 1), 100: (2, 0)},
    (3, False): {10: (1, 2), 25: (1, 2), 33: (1, 2), 34: (1, 2), 49: (1, 2), 50: (2, 1)},
    (3, True): {10: (1, 3), 25: (1, 3), 33: (1, 2), 34: (1, 2), 49: (2, 2), 50: (2, 2)},
    (10, False): {1: (1, 9), 14: (1, 9), 15: (2, 8), 16: (2, 8), 99: (9, 1)},
    (10, True): {1: (1, 10), 18: (2, 9), 20: (2, 8), 23: (2, 8), 24: (3, 8), 99: (10, 1)},
}


@pytest.mark.parametrize(("replicas", "may_surge"), SPLITS)
def test_a_weight_becomes_the_closest_split_of_pods(replicas, may_surge):
    expected = SPLITS[replicas, may_surge]
    assert {each: split_by_weight(replicas, each, may_surge) for each in expected} == expected


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ({"maxSurge": 1, "maxUnavailable": 0}, "1+4 1+3 2+3 2+2 3+2 3+1 4+1 4+0"),
        ({"maxSurge": 0, "maxUnavailable": 2}, "0+2 2+2 2+0 4+0"),
        ({"maxSurge": 4, "maxUnavailable": 0, "steps": weights(25)}, "1+4 1+3 4+3 4+0"),
        (
            {"maxSurge": 4, "maxUnavailable": 0, "steps": weights(75, 25)},
            "3+4 3+1 3+3 1+3 4+3 4+0",
        ),
        (ROUTED, "4+4 4+0"),
        (ROUTED | {"steps": weights(20, 60)}, "1+4 3+4 4+4 4+0"),
        (ROUTED | {"steps": weights(20), "minPodsPerReplicaSet": 2}, "2+4 4+4 4+0"),
        (ROUTED | {"steps": weights(30), "dynamicStableScale": True}, "2+4 2+3 4+3 4+0"),
        ({"trafficRouting": {"maxTrafficWeight": 1000}, "steps": weights(500)}, "2+4 4+4 4+0"),
        (ROUTED | {"steps": [{"setCanaryScale": {"replicas": 6}}, *weights(9)]}, "6+4 4+4 4+0"),
        (
            ROUTED
            | {
                "steps": [
                    {"setCanaryScale": {"weight": 50}},
                    *weights(10),
                    {"setCanaryScale": {"matchTrafficWeight": True}},
                ]
            },
            "2+4 1+4 4+4 4+0",
        ),
    ],
)
def test_a_canary_passes_through_these_sizes(strategy, expected):
    assert sizes(rolled(rollout(4, canary=strategy))) == expected


@pytest.mark.parametrize(
    ("strategy", "expected"), [({}, "4+4 4+0"), ({"previewReplicaCount": 1}, "1+4 4+4 4+0")]
)
def test_blue_green_passes_through_these_sizes(strategy, expected):
    assert sizes(rolled(rollout(4, blueGreen=strategy))) == expected


def test_a_routed_canary_needs_room_beside_all_the_stable_pods():
    body = rollout(4, apart=True, canary=ROUTED | {"steps": weights(20)})
    verdict = rolled(body, nodes="5x1").placement.stages[-1].verdict
    assert "stuck at 1 new and 4 old pods" in verdict
    assert "Argo keeps the stable pods" in verdict
    assert "rollout-deadlock" in [each.rule for each in check(opened(body, nodes="5x1"))]
    plain = rollout(4, apart=True, canary={"steps": weights(20)})
    assert "rolls out 4 pods" in rolled(plain, nodes="5x1").placement.stages[-1].verdict


def test_a_threshold_lets_a_step_end_with_some_pods_unready():
    enough = {"replicaProgressThreshold": {"type": "Percent", "value": 50}}
    session = rolled(rollout(4, apart=True, canary=ROUTED | enough), nodes="3x2")
    assert "rolls out 4 pods" in session.placement.stages[-1].verdict


def test_a_step_with_fewer_pods_than_the_threshold_never_ends():
    enough = {"replicaProgressThreshold": {"type": "Pods", "value": 2}}
    assert sizes(rolled(rollout(4, canary=ROUTED | enough | {"steps": weights(25)}))) == "1+4"
    assert sizes(rolled(rollout(1, canary=ROUTED | enough))) == "1+1 1+0"


def test_the_least_size_of_a_replica_set_holds_between_rollouts():
    body = rollout(1, canary=ROUTED | {"minPodsPerReplicaSet": 2})
    assert states(opened(body), SHOP) == ["placed"] * 2


def changed_to(body, **spec):
    return with_image(body | {"spec": body["spec"] | spec}, "app:2")


def test_a_paused_canary_stays_as_it_is_and_a_paused_blue_green_starts_its_preview():
    canary, blue_green = rollout(2, canary={}), rollout(2, blueGreen={"previewReplicaCount": 1})
    assert sizes(opened(canary).apply(changed_to(canary, paused=True, replicas=5))) == ""
    session = opened(blue_green).apply(changed_to(blue_green, paused=True))
    assert sizes(session) == "1+2"
    assert "it is paused" in session.placement.stages[-1].verdict


def test_more_replicas_with_a_new_image_grow_the_stable_pods_only_as_far_as_the_step():
    body = rollout(1, canary={"steps": weights(50)})
    assert sizes(opened(body).apply(changed_to(body, replicas=4))).split()[:2] == ["0+2", "2+2"]


def test_blue_green_gives_up_a_first_revision_that_was_never_ready():
    session = rolled(rollout(4, apart=True, blueGreen={}), nodes="3x1")
    revision = session.placement.workloads[SHOP].revision
    assert {pod.revision for pod in session.placement.pods()} == {revision}
    assert sorted(states(session, SHOP)) == ["pending"] + ["placed"] * 3


def test_anti_affinity_holds_a_rollout_from_files_alone_and_going_back_ends_it():
    body = rollout(3, blueGreen={"antiAffinity": {REQUIRED: {}}})
    stuck = rolled(body, nodes="3x1")
    assert sorted(states(stuck, SHOP)) == ["pending"] * 3 + ["placed"] * 3
    assert "rollout-deadlock" in [each.rule for each in check(stuck)]
    assert states(stuck.apply(with_image(body, "app:1")), SHOP) == ["placed"] * 3
    assert "rolls out 3 pods" in rolled(body, nodes="3x2").placement.stages[-1].verdict


def test_new_pods_carry_the_canary_labels_until_they_are_stable():
    marks = {f"{each}Metadata": {"labels": {"role": each}} for each in ("canary", "stable")}
    placement = rolled(rollout(2, canary=marks)).placement
    made = [each.pod.labels["role"] for each in placement.events if each.what is EventType.CREATED]
    assert made == ["stable", "stable", "canary", "canary"]
    assert [pod.labels["role"] for pod in placement.pods()] == ["stable", "stable"]


@pytest.mark.parametrize("steps", ["all", [{"setWeight": "half"}], [{"setWeight": -1}]])
def test_steps_that_make_no_sense_are_refused(steps):
    (refusal,) = opened(rollout(2, canary={"steps": steps})).placement.refusals
    assert "steps" in refusal.message
