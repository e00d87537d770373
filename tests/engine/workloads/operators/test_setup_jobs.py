"""CloudNativePG runs a Job before each new instance, and that Job's node fixes the volume."""

import pytest

from podgrid_engine.analysis.setup_jobs import misplaced_volume
from podgrid_engine.analysis.verdicts.judging import verdict
from podgrid_engine.editing.presets import spread_rule
from podgrid_engine.model.labels import HOSTNAME, ZONE
from podgrid_engine.model.paths import with_value
from podgrid_engine.simulation.simulation import place
from podgrid_engine.simulation.timeline import timeline
from podgrid_engine.sources.snapshots.snapshot import snapshot
from podgrid_engine.whatif.drain import Drain
from podgrid_engine.whatif.nodes import Cordon
from podgrid_engine.whatif.pods import DeletePods
from tests.support.findings import (
    cured_by,
    fixes_by_title,
    node,
    only_finding,
    opened,
    rules_found,
    spread,
)
from tests.support.operators import admitted, names, owned, postgres, resource, running_pods, states
from tests.support.sessions import open_paths

PG, CHECK = "default/Cluster/pg", "setup-job-misplaces-volume"
CLUSTER = {"cnpg.io/cluster": "pg"}
INSTANCES = CLUSTER | {"cnpg.io/podRole": "instance"}
NO_REUSE = {"inProgress": True, "reusePVC": False}


def spreading(labels, **spec):
    return postgres(topologySpreadConstraints=[spread(ZONE, labels)], **spec)


def runs(body, number=10):
    cluster = opened(body).cluster
    return [place(cluster, seed=seed) for seed in range(number)]


def storage_class(provisioner):
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "disk"},
        "provisioner": provisioner,
        "volumeBindingMode": "WaitForFirstConsumer",
    }


def test_each_instance_follows_its_job():
    placement = opened(postgres()).placement
    told = [each.text for each in timeline(placement)]
    assert [text.split(" runs on ")[0] for text in told[::2]] == [
        f"The setup Job of pg-{serial}" for serial in (1, 2, 3)
    ]
    for text, pod in zip(told[::2], placement.pods_of(PG), strict=True):
        job_node = placement.nodes.named(text.split(" runs on ")[1].removesuffix("."))
        assert job_node.zone == placement.nodes.named(pod.node).zone


def test_no_service_selects_a_job_so_zones_are_left_to_luck():
    assert {len(each.zones(PG)) for each in runs(postgres())} == {2, 3}


def test_a_spread_that_misses_the_job_can_leave_an_instance_pending():
    stuck = [each.unplaced[0] for each in runs(spreading(INSTANCES)) if each.unplaced]
    assert 0 < len(stuck) < 10
    assert all("PersistentVolume's node affinity" in pod.message for pod in stuck)
    assert not any(each.unplaced for each in runs(spreading(CLUSTER)))


@pytest.mark.parametrize("seed", range(3))
def test_the_check_says_so_whatever_the_luck_and_its_fix_works(seed):
    session = opened(spreading(INSTANCES), seed=seed)
    finding = only_finding(session, CHECK)
    assert ("stays Pending" in finding.message) == bool(session.placement.unplaced)
    after = cured_by(session, finding, "Select cnpg.io/cluster=pg,cnpg.io/podRole!=pooler")
    assert len(after.placement.zones(PG)) == 3


def test_a_run_that_happens_to_end_well_is_not_called_safe():
    sessions = (opened(spreading(INSTANCES), seed=seed) for seed in range(10))
    found = verdict(next(each for each in sessions if not each.placement.unplaced), PG)
    assert (found.level, "setup Job" in found.reason) == ("lucky", True)
    assert verdict(opened(spreading(CLUSTER)), PG).level == "safe"


@pytest.mark.parametrize(
    ("provisioner", "key", "is_at_risk"),
    [
        ("ebs.csi.aws.com", ZONE, True),
        ("ebs.csi.aws.com", HOSTNAME, True),
        ("rancher.io/local-path", HOSTNAME, True),
        ("nfs.csi.k8s.io", ZONE, False),
    ],
)
def test_the_risk_depends_on_where_the_volume_can_be_used(provisioner, key, is_at_risk):
    body = postgres(
        topologySpreadConstraints=[spread(key, INSTANCES)],
        storage={"size": "1Gi", "storageClass": "disk"},
    )
    placement = opened(body, storage_class(provisioner)).placement
    assert bool(misplaced_volume(placement, placement.workloads[PG])) == is_at_risk


def test_there_is_no_risk_with_a_required_anti_affinity_or_with_volumes_that_exist():
    apart = {"podAntiAffinityType": "required", "topologyKey": ZONE}
    assert CHECK not in rules_found(opened(spreading(INSTANCES, affinity=apart)))
    pods = running_pods(spreading(CLUSTER))
    assert CHECK not in rules_found(opened(admitted(spreading(INSTANCES)), *pods))
    assert CHECK in rules_found(opened(admitted(spreading(INSTANCES, instances=5)), *pods))


def test_the_spread_that_podgrid_writes_selects_the_job():
    session = opened(postgres())
    rule = spread_rule(session, session.cluster.workloads[PG])
    assert rules_found(opened(postgres(topologySpreadConstraints=[rule.value]))) == []


def test_without_reuse_a_misplaced_instance_is_made_again_until_it_fits():
    assert not any(e.unplaced for e in runs(spreading(INSTANCES, nodeMaintenanceWindow=NO_REUSE)))


def test_without_reuse_the_only_instance_loses_its_data_for_good():
    body = postgres(instances=1, enablePDB=False, nodeMaintenanceWindow=NO_REUSE)
    session = opened(body, node("a1", "zone-a"), node("b1", "zone-b"))
    drained = session.apply(Drain(session.placement.placed(PG)[0].node))
    assert states(drained, PG) == ["waiting"]
    assert "restore it from a backup" in drained.placement.unplaced[0].message
    assert not drained.placement.store.state.storage.claims


def test_a_standby_may_be_evicted_while_the_restarted_primary_is_pending():
    body = postgres(instances=4)
    apart = {"podAntiAffinityType": "required"}
    nodes = [node(f"a{n}", "zone-a") for n in range(5)]
    primary, *standbys = running_pods(postgres(instances=4, affinity=apart), *nodes)
    primary["spec"]["nodeName"] = None
    primary["spec"]["nodeSelector"] = {"disk": "none"}
    session = opened(admitted(body), primary, *standbys, *nodes)
    drained = session.apply(Drain(standbys[0]["spec"]["nodeName"]))
    assert states(drained, PG) == ["pending", "waiting", "running", "running"]


def test_a_cluster_that_was_found_unrecoverable_gets_no_new_database(tmp_path):
    lost = admitted(postgres(), phase="Cluster is unrecoverable and needs manual intervention")
    (tmp_path / "dump.json").write_bytes(snapshot(opened(lost).cluster.inventory))
    assert states(open_paths(tmp_path / "dump.json", nodes=("3x2",)), PG) == ["waiting"] * 3
    new = with_value(lost, ("status", "phase"), "Setting up primary")
    assert states(opened(new), PG) == ["placed"] * 3


JOB_POD = "pg-2-join-x42nx"


def found_job(**status):
    template = {"spec": {"containers": [{"name": "join", "image": "pg"}], "restartPolicy": "Never"}}
    job = resource("batch/v1", "Job", "pg-2-join", {"template": template}, labels=CLUSTER)
    return admitted(owned(job, "postgresql.cnpg.io/v1", "Cluster", "pg"), **status)


def found_job_pod(on=None):
    """It needs the node `closed`."""
    labels = CLUSTER | {"cnpg.io/jobRole": "join", "job-name": "pg-2-join"}
    spec = found_job()["spec"]["template"]["spec"]
    spec |= {"nodeName": on, "nodeSelector": {HOSTNAME: "closed"}}
    pod = owned(resource("v1", "Pod", JOB_POD, spec, labels=labels), "batch/v1", "Job", "pg-2-join")
    return admitted(pod, phase="Running" if on else "Pending")


def found_with(*objects, instances=3):
    nodes = [node("open", "zone-a"), node("closed", "zone-a", unschedulable=True)]
    cluster = admitted(postgres(instances=instances), instanceNames=["pg-1", "pg-2"])
    primary = running_pods(postgres(instances=1), *nodes)
    return opened(cluster, *primary, *objects, *map(admitted, nodes))


@pytest.mark.parametrize("instances", [2, 3])
@pytest.mark.parametrize("job", [[found_job()], []], ids=["with its Job", "alone"])
def test_the_pending_pod_of_a_found_job_holds_the_instances_up(job, instances):
    session = found_with(*job, found_job_pod(), instances=instances)
    assert list(session.cluster.workloads) == [PG]
    assert states(session, PG) == ["running", "pending", "waiting"][:instances]
    assert names(session)[1] == JOB_POD
    freed = session.apply(Cordon("closed", on=False))
    assert names(freed) == ["pg-1", "pg-2", "pg-3"][:instances]
    assert not freed.placement.unplaced


def test_a_found_job_replaces_its_pod_with_one_like_it():
    session = found_with(found_job(), found_job_pod())
    after = session.apply(DeletePods("Delete", (session.placement.pods_of(PG)[1],)))
    assert states(after, PG) == ["running", "pending", "waiting"]


@pytest.mark.parametrize(
    "objects",
    [[found_job(), found_job_pod("closed")], [found_job()], [found_job(succeeded=1)]],
    ids=["running", "with no pod yet", "complete"],
)
def test_the_instances_follow_a_found_job_that_can_end(objects):
    assert names(found_with(*objects)) == ["pg-1", "pg-2", "pg-3"]


def test_no_instance_follows_a_job_that_has_failed():
    session = found_with(found_job(conditions=[{"type": "Failed", "status": "True"}]))
    assert states(session, PG) == ["running", "waiting", "waiting"]
    assert "pg-2-join has failed" in session.placement.pods_of(PG)[1].message


def test_a_found_job_that_a_rule_holds_gets_the_cause_and_the_fix_of_its_instance():
    only = node("closed", "zone-a")
    body = postgres(instances=2, affinity={"podAntiAffinityType": "required"})
    primary, pod = running_pods(postgres(instances=1), only), found_job_pod()
    pod["spec"]["affinity"] = opened(body).cluster.workloads[PG].template["spec"]["affinity"]
    session = opened(admitted(body), *primary, found_job(), pod, admitted(only))
    fixes = fixes_by_title(session, only_finding(session, "too-few-domains"))
    assert "delete the Job pg-2-join" in fixes["Set podAntiAffinityType to preferred"].outcome
