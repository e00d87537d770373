"""Whatever podgrid reuses to be quick, the result is that of working everything out in full."""

from collections import Counter
from itertools import product
from random import Random

import pytest

from podgrid_engine.admission.validation import validate_object
from podgrid_engine.model.paths import with_value
from podgrid_engine.model.version import Version
from podgrid_engine.scheduler.dry_runs import ResourceDryRun
from podgrid_engine.scheduler.plugins.default_preemption import DefaultPreemption
from podgrid_engine.scheduler.replica_batch import ReplicaBatch
from podgrid_engine.simulation import scheduling
from podgrid_engine.simulation.simulation import place, resume
from podgrid_engine.support import shortcuts
from podgrid_engine.whatif.rollout import restart
from tests.benchmarks import pods
from tests.benchmarks.clusters import Size, cluster_objects, newcomer
from tests.benchmarks.scenarios import NEWCOMER, running_newcomer
from tests.real_cluster.decisions.dice import Dice, manifest
from tests.real_cluster.decisions.scenario import random_scenario
from tests.real_cluster.refusals.mutations import extended, mutated
from tests.support.random_clusters import TEMPLATE_SPEC, RandomCluster
from tests.support.sessions import open_objects
from tests.support.stories import story

_CPU = (*TEMPLATE_SPEC, "containers", 0, "resources", "requests", "cpu")


@pytest.fixture
def taken(monkeypatch):
    """How often each shortcut has given an answer."""
    counts = Counter()

    def count(owner, name):
        function = getattr(owner, name)

        def counted(*arguments):
            answer = function(*arguments)
            counts[name] += bool(answer)
            return answer

        monkeypatch.setattr(owner, name, counted)

    count(ReplicaBatch, "best")
    count(ReplicaBatch, "is_for_replica")
    count(scheduling, "are_twins")
    count(ResourceDryRun, "reprieve")
    count(DefaultPreemption, "_still_holds")
    return counts


def random_cluster(seed, scale):
    cluster = RandomCluster(seed, claims=seed % 2, scale=scale)
    for workload in cluster.workloads:
        if workload["kind"] == "StatefulSet" and cluster.dice.chance(0.5):
            workload["spec"]["podManagementPolicy"] = "Parallel"
    return open_objects(*cluster.objects).cluster


def placed_and_restarted(cluster, shuffled):
    simulation = resume(place(cluster, shuffled=shuffled))
    for id_ in cluster.workloads:
        if cluster.workloads[id_].kind != "Pod":
            restart(simulation, simulation.cluster.workloads[id_])
    return story(simulation.result())


# From 100 nodes up, the scheduler samples them.
@pytest.mark.parametrize(("seeds", "scale"), [(range(8), 2), (range(12, 14), 40)])
@pytest.mark.parametrize("shuffled", [False, True])
def test_workloads_place_and_roll_as_they_do_without_shortcuts(seeds, scale, shuffled, taken):
    clusters = [random_cluster(seed, scale) for seed in seeds]
    quick = [placed_and_restarted(each, shuffled) for each in clusters]
    assert taken["best"] > 100
    assert taken["is_for_replica"] > 30 or shuffled
    assert taken["are_twins"] > 10 or len(clusters[0].nodes) > 100

    with shortcuts.disabled():
        assert quick == [placed_and_restarted(each, shuffled) for each in clusters]


@pytest.mark.parametrize("seed", range(20))
def test_a_rollout_retires_the_pods_that_it_would_if_it_lined_them_up_at_each_step(seed):
    dice = Dice(seed)
    deployment, owner, *running = running_newcomer(Size(nodes=9, pods=0), rules={})
    running = running[: dice.randint(5, 40)]
    for pod in running:
        born = f"2025-01-{dice.randint(1, 28):02}T{dice.randint(0, 23):02}:00:00Z"
        ready = {"type": "Ready", "status": str(dice.chance(0.95)), "lastTransitionTime": born}
        pod["metadata"]["creationTimestamp"], pod["status"]["conditions"] = born, [ready]
        if seed % 2 and dice.chance(0.4):
            pod["metadata"]["labels"] = pod["metadata"]["labels"] | {"pod-template-hash": "older"}
    bounds = {"maxSurge": dice.randint(1, 3), "maxUnavailable": dice.randint(0, 2)}
    deployment["spec"] |= {"replicas": len(running), "strategy": {"rollingUpdate": bounds}}
    nodes = [each for each in cluster_objects(Size(nodes=9, pods=0)) if each["kind"] == "Node"]
    cluster = open_objects(*nodes, deployment, owner, *running).cluster
    quick = placed_and_restarted(cluster, shuffled=seed % 3 == 0)
    assert any(note == "outdated" for _, note, *_ in quick[0])

    with shortcuts.disabled():
        assert quick == placed_and_restarted(cluster, shuffled=seed % 3 == 0)


@pytest.mark.parametrize("shuffled", [False, True])
def test_it_makes_no_difference_whether_a_cluster_has_been_placed_before(shuffled):
    objects = [*cluster_objects(Size(nodes=6, pods=60)), newcomer(5)]
    untouched, placed = open_objects(*objects), open_objects(*objects)
    assert placed.placement.events
    assert placed.cluster.at_rest
    first, again = (story(place(each.cluster, shuffled=shuffled)) for each in (untouched, placed))
    assert first == again


@pytest.mark.parametrize("seed", range(5))
def test_the_controllers_that_are_passed_over_would_have_done_nothing(seed):
    dice, objects = Dice(seed), []
    for each in cluster_objects(Size(nodes=12, pods=130)):
        if each["kind"] == "Pod" and dice.chance(0.04):
            each = with_value(each, ("metadata", "deletionTimestamp"), "2099-01-01T00:00:00Z")
        if each["kind"] != "Pod" or dice.chance(0.96):
            objects.append(each)
    quick = open_objects(*objects).placement
    assert quick.events
    assert quick.cluster.at_rest

    with shortcuts.disabled():
        assert story(quick) == story(open_objects(*objects).placement)


def test_a_workload_that_had_nothing_to_do_is_still_placed_from_scratch():
    deployment, *running = running_newcomer(Size(nodes=9, pods=0), rules={})
    paused = with_value(deployment, ("spec", "paused"), True)
    changed = with_value(paused, (*TEMPLATE_SPEC, "containers", 0, "image"), "other")
    objects = [*cluster_objects(Size(nodes=9, pods=0)), paused, *running, changed]
    session = open_objects(*objects)
    assert len(session.placement.pods_of(NEWCOMER)) == 100
    switched = session.with_options(from_scratch=True).placement
    assert story(switched) == story(open_objects(*objects, from_scratch=True).placement)


def test_preemption_evicts_the_pods_that_running_every_filter_would(taken):
    """Among volumes, budgets, nominated pods and profiles."""
    scenarios = [random_scenario(0, number) for number in range(24) if number % 12 != 3]
    clusters = [
        open_objects(*each["objects"], *(step["pod"] for step in each["steps"])).cluster
        for each in scenarios
    ]
    quick = [story(place(each)) for each in clusters]
    assert taken["reprieve"] > 50

    with shortcuts.disabled():
        assert quick == [story(place(each)) for each in clusters]


def budget_for(deployment, unavailable):
    name, namespace = (deployment["metadata"][key] for key in ("name", "namespace"))
    spec = {"maxUnavailable": unavailable, "selector": deployment["spec"]["selector"]}
    return manifest("policy/v1", "PodDisruptionBudget", name, namespace, spec=spec)


@pytest.mark.parametrize("seed", range(4))
def test_replicas_that_preempt_in_turn_evict_what_each_would_on_its_own(seed, taken):
    objects = list(cluster_objects(Size(nodes=12, pods=130)))
    budgets = [budget_for(each, 1 + seed % 2) for each in objects if each["kind"] == "Deployment"]
    urgent = newcomer(45, {"priorityClassName": "system-cluster-critical"})
    urgent = with_value(urgent, _CPU, f"{7600 + 100 * seed}m")
    cluster = open_objects(*objects, *budgets, urgent, seed=seed).cluster
    quick = story(place(cluster))
    assert taken["_still_holds"] > 3

    with shortcuts.disabled():
        assert quick == story(place(cluster))


def test_the_load_below_a_priority_is_that_of_the_pods_on_each_node():
    for seed in range(5):
        placement = open_objects(*RandomCluster(seed).objects).placement
        priorities = {pod.shape.priority + 1 for pod in placement.pods()}
        for priority, first_asked in product(priorities, (0, len(placement.events) // 2)):
            store = placement.at(first_asked).store.fork()
            store.state.pod_counts.load_below(priority)
            for event in placement.events[first_asked:]:
                store.apply(event)
            load = store.state.pod_counts.load_below(priority)
            for position, residents in enumerate(store.state.pods_on):
                lower = [pod.shape for pod in residents if pod.shape.priority < priority]
                expected = sum((Counter(each.requests) for each in lower), Counter(pods=len(lower)))
                assert Counter({name: load[name][position] for name in load}) == expected


def test_validation_finds_what_it_does_without_its_quick_answers():
    random = Random(0)
    cases = [
        (random.choice([mutated, extended])(random), Version(1, random.randrange(30, 35), 0))
        for _ in range(600)
    ]
    quick = [validate_object(*case) for case in cases]
    assert 100 < sum(map(bool, quick)) < 500

    with shortcuts.disabled():
        assert quick == [validate_object(*case) for case in cases]


def test_a_replica_that_a_selector_singles_out_is_no_part_of_its_batch():
    selector = {"matchLabels": {"statefulset.kubernetes.io/pod-name": "newcomer-4"}}
    term = {"labelSelector": selector, "topologyKey": "topology.kubernetes.io/region"}
    repels = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    spec = pods.template("guard", 10, 10, {"affinity": repels, "nodeName": "node-0000"})["spec"]
    guard = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "guard"}, "spec": spec}
    members = newcomer(6, rules={}) | {"kind": "StatefulSet"}
    members["spec"] |= {"serviceName": "newcomer", "podManagementPolicy": "Parallel"}
    placement = open_objects(*cluster_objects(Size(nodes=3, pods=0)), guard, members).placement
    assert [pod.name for pod in placement.unplaced] == ["newcomer-4"]


def test_the_switch_leaves_no_shortcut_on(taken):
    urgent = newcomer(45, {"priorityClassName": "system-cluster-critical"})
    objects = [*cluster_objects(Size(nodes=12, pods=130)), with_value(urgent, _CPU, "7600m")]
    clusters = [open_objects(*objects).cluster, *(random_cluster(seed, 2) for seed in range(3))]
    with shortcuts.disabled():
        for each in clusters:
            place(each)
    assert not +taken
    for each in clusters:
        place(each)
    assert len(+taken) == 5
