"""An Argo Rollout that was found aborted keeps to its stable revision."""

import pytest

from podgrid_engine.model.paths import with_value
from podgrid_engine.sources.snapshots.snapshot import snapshot
from podgrid_engine.whatif.scaling import Scale
from podgrid_engine.workloads.controllers.argo import ROLLOUT_HASH
from tests.engine.simulation.test_found_rollouts import CLOSED, ON_NEW, edited, loaded, pod_of
from tests.support.findings import container, workload
from tests.support.operators import admitted, argo_rollout, owned
from tests.support.sessions import open_paths

SHOP = "default/Rollout/shop"
CONTAINERS = ("spec", "template", "spec", "containers")


def rollout(image="app:new"):
    body = argo_rollout(strategy={"canary": {"steps": [{"setWeight": 30}, {"pause": {}}]}})
    return with_value(body, CONTAINERS, [container() | {"image": image}])


def aborted(last_node="old-2", **last_spec):
    objects = [admitted(rollout(), stableRS="old", currentPodHash="new", abort=True)]
    for revision, replicas in (("old", 3), ("new", 0)):
        made = workload(f"shop-{revision}", replicas, "ReplicaSet")
        labels = {"app": "shop", ROLLOUT_HASH: revision}
        made["spec"]["selector"]["matchLabels"] = labels
        made["spec"]["template"] = rollout(f"app:{revision}")["spec"]["template"]
        made["spec"]["template"]["metadata"]["labels"] = labels
        objects.append(admitted(owned(made, "argoproj.io/v1alpha1", "Rollout", "shop")))
    owner, labels = ("ReplicaSet", "shop-old"), {"app": "shop", ROLLOUT_HASH: "old"}
    objects += [pod_of(owner, f"shop-old-{n}", f"old-{n}", labels, 1) for n in (0, 1)]
    return loaded([*objects, pod_of(owner, "shop-old-2", last_node, labels, 1, **last_spec)])


def revisions(session):
    return [pod.revision for pod in session.placement.placed(SHOP)]


@pytest.mark.parametrize("replicas", [2, 5])
def test_scaling_resizes_the_stable_revision(replicas):
    assert revisions(aborted().apply(Scale(SHOP, replicas))) == ["old"] * replicas


def test_a_snapshot_keeps_the_abort(tmp_path):
    (path := tmp_path / "snapshot.json").write_bytes(snapshot(aborted().loaded.inventory))
    assert revisions(open_paths(path).apply(Scale(SHOP, 4))) == ["old"] * 4


def test_a_node_for_a_pending_pod_does_not_bring_the_aborted_revision_back():
    opened_up = with_value(CLOSED, ("spec", "unschedulable"), None)
    session = edited(aborted(None, affinity=ON_NEW), opened_up)
    assert revisions(session) == ["old"] * 3
    assert "it was aborted" in session.placement.stages[-1].verdict


def test_another_template_ends_the_abort():
    (revision,) = set(revisions(edited(aborted(), rollout("app:mended"))))
    assert revision not in ("old", "new")
