"""An Argo Rollout that has no pods when it is changed, or that was found paused."""

import pytest

from podgrid_engine.formats.manifests import documents_from
from podgrid_engine.model.document import Generated
from podgrid_engine.model.paths import with_value
from podgrid_engine.simulation.budgets import budget_status
from podgrid_engine.sources.snapshots.snapshot import snapshot
from podgrid_engine.whatif.rollout import Rollout
from podgrid_engine.workloads.controllers.argo import ROLLOUT_HASH
from podgrid_engine.workloads.operators.companions import budget
from tests.engine.simulation.test_found_rollouts import edited, loaded, pod_of
from tests.support.findings import container, opened, workload
from tests.support.operators import admitted, argo_rollout, owned
from tests.support.sessions import open_paths

SHOP = "default/Rollout/shop"
CANARY = {"canary": {"steps": [{"setWeight": 25}, {"pause": {}}]}}


def rollout(image, replicas, **spec):
    body = argo_rollout(**{"replicas": replicas, "strategy": CANARY, **spec})
    pod = {"containers": [container() | {"image": image}]}
    if image == "stuck":
        pod["schedulingGates"] = [{"name": "wait"}]
    return with_value(body, ("spec", "template", "spec"), pod)


def replica_set(revision, number, replicas, sized_for):
    made, labels = workload(f"shop-{revision}", replicas, "ReplicaSet"), {"app": "shop"}
    made["spec"]["template"] = rollout(revision, 0)["spec"]["template"]
    labels[ROLLOUT_HASH] = revision
    made["spec"]["selector"]["matchLabels"] = labels
    made["spec"]["template"]["metadata"]["labels"] = labels
    made["metadata"]["annotations"] = {
        "rollout.argoproj.io/revision": str(number),
        "rollout.argoproj.io/desired-replicas": str(sized_for),
    }
    return admitted(owned(made, "argoproj.io/v1alpha1", "Rollout", "shop"))


def applied(session, body):
    return session.apply(Rollout(documents_from([body], Generated("change"), "default")))


def images(session):
    pods = session.placement.store.pods_of(SHOP).values()
    return sorted(pod.shape.spec.containers[0].image for pod in pods)


def found_empty():
    idle = admitted(rollout("old", 0), stableRS="old", currentPodHash="old")
    return loaded([idle, replica_set("old", 1, 0, 0)])


@pytest.mark.parametrize(
    ("image", "expected"), [("stuck", ["old"] * 3 + ["stuck"]), ("new", ["new"] * 4)]
)
def test_a_rollout_from_no_pods_scales_the_stable_revision_up_too(image, expected):
    changed = rollout(image, 4)
    assert images(applied(opened(rollout("old", 0)), changed)) == expected
    assert images(applied(found_empty(), changed)) == expected
    assert images(edited(found_empty(), changed)) == expected


def test_a_revision_that_was_rolled_out_with_no_pods_is_the_stable_one():
    session = applied(found_empty(), rollout("between", 0))
    assert images(applied(session, rollout("stuck", 4))) == ["between"] * 3 + ["stuck"]


def test_scaling_up_alone_starts_no_rollout():
    session = applied(found_empty(), rollout("old", 2))
    assert [pod.revision for pod in session.placement.placed(SHOP)] == ["old"] * 2


def found_paused(replicas, *more):
    """Its two pods are of the old revision, which its status still calls the current one."""
    paused = admitted(rollout("new", replicas, paused=True), stableRS="old", currentPodHash="old")
    owner, labels = ("ReplicaSet", "shop-old"), {"app": "shop", ROLLOUT_HASH: "old"}
    pods = [pod_of(owner, f"shop-old-{n}", f"old-{n}", labels, 1) for n in (0, 1)]
    made = replica_set("old", 1, 2, 2), replica_set("new", 2, 0, replicas)
    return loaded([paused, *made, *pods, *more])


def revisions(session):
    return [pod.revision for pod in session.placement.store.pods_of(SHOP).values()]


@pytest.mark.parametrize("replicas", [1, 4])
def test_a_paused_canary_takes_its_replica_count_and_template_only_when_it_goes_on(
    replicas, tmp_path
):
    found = found_paused(replicas)
    (path := tmp_path / "snapshot.json").write_bytes(snapshot(found.loaded.inventory))
    assert revisions(found) == revisions(open_paths(path)) == ["old"] * 2
    assert revisions(applied(found, rollout("new", replicas))) == ["new"] * replicas


def test_a_budget_goes_by_the_replica_count_that_has_yet_to_be_taken():
    one_down = budget("shop", {"app": "shop"}, maxUnavailable=1)
    placement = found_paused(4, one_down).placement
    (given,) = placement.cluster.catalog.budgets["default"]
    status = budget_status(given, placement.store, placement.cluster)
    assert (status.healthy, status.desired, status.allowed) == (2, 3, 0)
