"""Whatever podgrid reuses to be quick, the result is that of working everything out anew."""

from random import Random

import pytest

from podgrid.engine.cluster.options import Options
from podgrid.engine.edits import Change, Edit
from podgrid.engine.model.document import Generated
from podgrid.engine.model.inventory import Inventory
from podgrid.engine.placement.simulation import place
from podgrid.engine.rehearsal.rollout import restart
from podgrid.engine.scheduler.series import Series, Shortcuts
from podgrid.engine.session import Session
from podgrid.engine.sources.manifests import documents_from
from tests.benchmarks import pods
from tests.benchmarks.clusters import Size, cluster_objects, newcomer
from tests.support.random_clusters import TEMPLATE_SPEC, RandomCluster
from tests.support.sessions import open_objects


def story(placement):
    return [
        (event.what, event.scan_start, pod and (pod.key, pod.node, pod.message))
        for event in placement.events
        for pod in [event.pod]
    ] + [stage.verdict for stage in placement.stages]


def placed_and_restarted(cluster, shuffled):
    simulation = place(cluster, shuffled=shuffled).resume()
    for id_, workload in cluster.workloads.items():
        if workload.kind in ("Deployment", "StatefulSet"):
            restart(simulation, simulation.cluster.workloads[id_])
    return story(simulation.result())


# From 100 nodes up, the scheduler samples them.
@pytest.mark.parametrize(("seeds", "scale"), [(range(5), 2), (range(12, 14), 40)])
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_series_places_each_pod_as_an_attempt_of_its_own_would(
    seeds, scale, shuffled, monkeypatch
):
    kinds = ("Deployment", "StatefulSet")
    clusters = [
        open_objects(*RandomCluster(seed, kinds, claims=seed % 2, scale=scale).objects).cluster
        for seed in seeds
    ]
    answers, best = [], Series.best
    monkeypatch.setattr(Series, "best", lambda *args: answers.append(best(*args)) or answers[-1])
    quick = [placed_and_restarted(each, shuffled) for each in clusters]
    assert sum(answer is not None for answer in answers) > 100

    monkeypatch.setattr(Shortcuts, "best", lambda *args: None)
    assert quick == [placed_and_restarted(each, shuffled) for each in clusters]


def test_a_replica_that_a_selector_singles_out_is_no_part_of_its_series():
    selector = {"matchLabels": {"statefulset.kubernetes.io/pod-name": "newcomer-4"}}
    term = {"labelSelector": selector, "topologyKey": "topology.kubernetes.io/region"}
    repels = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    spec = pods.template("guard", 10, 10, {"affinity": repels, "nodeName": "node-0000"})["spec"]
    guard = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "guard"}, "spec": spec}
    members = newcomer(6, rules={}) | {"kind": "StatefulSet"}
    members["spec"] |= {"serviceName": "newcomer", "podManagementPolicy": "Parallel"}
    placement = open_objects(*cluster_objects(Size(nodes=3, pods=0)), guard, members).placement
    assert [pod.name for pod in placement.unplaced] == ["newcomer-4"]


@pytest.fixture(scope="module")
def running():
    bodies = list(cluster_objects(Size(nodes=12, pods=130)))
    return Inventory().overlaid(documents_from(bodies, Generated("test"), "default"))


def bodies_in(session):
    return [(key, each.body) for key, each in session.cluster.inventory.documents.items()]


def random_edit(session, random):
    workload = random.choice([w for w in session.cluster.workloads.values() if not w.per_node])
    app = workload.labels["app"]
    rules = random.choice([pods.zone_spread(app), pods.host_anti_affinity(app)])
    path, value = random.choice(
        [
            (("spec", "replicas"), random.randint(0, 14)),
            ((*TEMPLATE_SPEC, "containers", 0, "image"), f"app:{random.random()}"),
            *(((*TEMPLATE_SPEC, field), value) for field, value in rules.items()),
        ]
    )
    return Edit("edit", (Change(workload.document.key, path, value),))


@pytest.mark.parametrize("seed", range(8))
def test_edits_to_running_workloads_place_as_the_edited_input_does_anew(seed, running):
    random, session = Random(seed), Session.open(running, Options())
    assert not session.placement.events
    for _ in range(4):
        session = session.apply(random_edit(session, random))
        anew = Session.open(running.overlaid(session.edited), Options())
        assert session.cluster.found is session.loaded.found
        assert story(session.placement) == story(anew.placement)
        assert bodies_in(session) == bodies_in(anew)
    assert session.placement.events


def test_a_step_that_was_tried_is_not_placed_again(running):
    session = Session.open(running, Options())
    edit = random_edit(session, Random(0))
    previewed = session.apply(edit).placement
    assert session.apply(edit).placement is previewed
    assert session.apply(edit).undo().redo().placement is previewed
    assert session.apply(random_edit(session, Random(1))).placement is not previewed
