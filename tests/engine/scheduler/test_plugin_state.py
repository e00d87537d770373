"""A plugin that keeps state, and says nothing about shortcuts, is right everywhere."""

from collections import Counter

import pytest
from msgspec.structs import replace

from podgrid_engine.analysis.headroom import headroom
from podgrid_engine.analysis.ties import Ties
from podgrid_engine.analysis.worst_case import worst_case
from podgrid_engine.cluster.pod_store import Event, EventType
from podgrid_engine.model.labels import HOSTNAME, ZONE
from podgrid_engine.multicluster.election import KEPT_LABELS, NO_RESERVATION
from podgrid_engine.scheduler.cycle import Scheduler
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.scheduler.plugin import Failure, Plugin, Shortcut
from podgrid_engine.scheduler.plugin_state import PluginState
from podgrid_engine.scheduler.plugins import registered
from podgrid_engine.simulation.simulation import resume
from podgrid_engine.support import shortcuts
from podgrid_engine.whatif.rollout import restart
from tests.real_cluster.decisions.dice import manifest
from tests.support.autoscalers import (
    full_node,
    node_group,
    node_pool,
    planned,
    planned_cores,
    rule,
)
from tests.support.clusters import elected, fleet, region
from tests.support.findings import workload
from tests.support.scheduling import configuration, container, node, pod, priority_class, without
from tests.support.sessions import open_objects
from tests.support.stories import story

TRAIN = "default/Deployment/train"
NODES = [node("a", "east"), node("b", "east"), node("c", "west")]
WANTED = {"device": "wanted"}


class Holders(PluginState):
    """It notes when each pod came, which cannot be worked out again from the pods."""

    def __init__(self):
        self.arrivals = 0
        self.held = {}

    def reserve(self, pod, cluster):
        if "device" in pod.labels:
            assert pod.key not in self.held
            self.arrivals += 1
            self.held[pod.key] = (pod.node, self.arrivals)

    def unreserve(self, pod, cluster):
        if "device" in pod.labels:
            del self.held[pod.key]


class OneDevice(Plugin):
    state_type = Holders

    def applies_to(self, pod):
        return "device" in pod.labels

    def filter(self, pod, state):
        taken = state.nodes.mask_of(in_use(state))
        yield Failure(self.name, "no free device", taken, lambda _: "in use", resolvable=True)


def in_use(state):
    return sorted(name for name, _ in state.plugin_state(Holders).held.values())


def train(replicas=6, kind="Deployment", **spec):
    containers = [container(cpu="100m")]
    template = {"metadata": {"labels": WANTED}, "spec": {"containers": containers, **spec}}
    body = {"replicas": replicas, "selector": {"matchLabels": WANTED}, "template": template}
    if kind == "StatefulSet":
        body |= {"serviceName": "train", "podManagementPolicy": "Parallel"}
    return manifest("apps/v1", kind, "train", "default", spec=body)


def holder(name, on):
    return pod(name, on, metadata={"labels": {"device": "held"}})


def nodes_of(placement, workload=TRAIN):
    return sorted(each.node for each in placement.placed(workload))


@pytest.fixture(autouse=True)
def one_device():
    with registered(OneDevice):
        yield


def test_three_devices_take_three_of_six_pods():
    placement = open_objects(*NODES, train()).placement
    assert nodes_of(placement) == in_use(placement.store.state) == ["a", "b", "c"]
    assert ["3 no free device" in each.message for each in placement.unplaced] == [True] * 3
    with shortcuts.disabled():
        assert story(placement) == story(open_objects(*NODES, train()).placement)


def test_a_pod_that_was_found_running_holds_its_device():
    assert nodes_of(open_objects(*NODES, holder("old", "b"), train()).placement) == ["a", "c"]


@pytest.mark.parametrize("what", [EventType.DELETED, EventType.EVICTED])
def test_a_pod_that_leaves_a_fork_gives_its_device_back_only_there(what):
    placement = open_objects(*NODES, train()).placement
    fork, leaving = placement.store.fork(), placement.placed(TRAIN)[0]
    fork.apply(Event(what, leaving))
    scheduler, waiting = Scheduler(fork.state.catalog), placement.unplaced[0]
    assert scheduler.attempt(waiting, fork.state).node == leaving.node
    assert scheduler.attempt(waiting, placement.store.state).node is None


def test_a_rollout_hands_each_device_on():
    deployment = train(3)
    deployment["spec"]["strategy"] = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}}
    before = open_objects(*NODES, deployment).placement
    simulation = resume(before)
    restart(simulation, simulation.cluster.workloads[TRAIN])
    after = simulation.result()
    assert nodes_of(after) == in_use(after.store.state) == ["a", "b", "c"]
    assert not {p.name for p in after.placed(TRAIN)} & {p.name for p in before.placed(TRAIN)}


def test_a_replay_has_the_state_of_each_moment():
    placement = open_objects(*NODES, train()).placement
    for moment in range(len(placement.events) + 1):
        then = placement.at(moment)
        assert in_use(then.store.state) == nodes_of(then)


def test_the_state_survives_a_change_of_nodes():
    store = open_objects(*NODES, train()).placement.store.fork()
    before, (a, b, c) = dict(store.state.plugin_state(Holders).held), store.state.nodes
    store.apply(Event(EventType.NODES, nodes=NodeTable([replace(a, name="0"), b, c])))
    kept = {key: held for key, held in before.items() if held[0] != "a"}
    assert store.state.plugin_state(Holders).held == kept
    store.apply(Event(EventType.NODES, nodes=NodeTable([a, b, c])))
    assert in_use(store.state) == ["a", "b", "c"]


def test_preemption_evicts_the_holder_and_no_other_pod():
    running = [holder(f"holder-{name}", name) for name in "abc"]
    running += [pod(f"bystander-{name}", name) for name in "abc"]
    urgent = train(2, priorityClassName="high")
    placement = open_objects(*NODES, *running, priority_class("high", 9), urgent).placement
    evicted = [each.pod.name for each in placement.events if each.what is EventType.EVICTED]
    assert sorted(evicted) == [f"holder-{name}" for name in nodes_of(placement)]
    assert len(evicted) == 2
    assert in_use(placement.store.state) == ["a", "b", "c"]


def test_one_replica_failing_says_nothing_about_the_next():
    class OddOnly(Plugin):
        def filter(self, pod, state):
            nodes = state.nodes.none if pod.ordinal % 2 else state.nodes.all
            yield Failure(self.name, "even", nodes, lambda _: "even")

    with registered(OddOnly):
        placement = open_objects(*NODES, train(6, "StatefulSet")).placement
    placed = placement.placed("default/StatefulSet/train")
    assert sorted(each.name for each in placed) == ["train-1", "train-3", "train-5"]


def test_headroom_counts_the_free_devices():
    assert headroom(open_objects(*NODES, train(1)), TRAIN).more == 2


def test_only_the_pods_that_it_applies_to_lose_their_shortcuts():
    placement = open_objects(*NODES, train(3), pod("plain")).placement
    framework = Scheduler(placement.cluster.catalog).framework(placement.placed(TRAIN)[0])
    allowed = {each.name for each in placement.pods() if framework.allows(Shortcut.ALL, each)}
    assert allowed == {"plain"}


def test_the_odds_do_not_take_nodes_to_be_interchangeable():
    assert Ties.of(open_objects(*NODES, train(3)).placement) is None


@pytest.mark.parametrize(("key", "most"), [(ZONE, 2), (HOSTNAME, 1)])
def test_the_worst_case_has_one_replica_to_a_device(key, most):
    session = open_objects(*NODES, train(3))
    worst = worst_case(session, TRAIN, key)
    assert (worst.at_creation, sorted(worst.nodes)) == (most, ["a", "b", "c"])
    assert in_use(session.placement.store.state) == ["a", "b", "c"]


def test_the_worst_case_finds_nodes_that_other_replicas_open():
    class FirstNodeFirst(Plugin):
        def filter(self, pod, state):
            closed = state.nodes.none if in_use(state) else ~state.nodes.mask_of(["c"])
            yield Failure(self.name, "not yet", closed, lambda _: "not yet")

    with registered(FirstNodeFirst):
        worst = worst_case(open_objects(*NODES, train(3)), TRAIN, ZONE)
    assert (worst.at_creation, worst.nodes[0]) == (2, "c")


@pytest.mark.parametrize("pool", [node_pool(), node_group()])
def test_an_autoscaler_adds_a_node_for_each_device_at_once(pool):
    session = open_objects(full_node(), pool, train(4))
    assert not session.placement.unplaced
    assert nodes_of(session.placement) == sorted(each.name for each in planned(session))
    assert Counter(each.what for each in session.placement.events)[EventType.NODES] == 1


def test_a_plugin_is_asked_about_many_offers_without_judging_all_of_them_for_each():
    judged = []

    class TwoPodsOnLargeNodes(Plugin):
        def filter(self, pod, state):
            judged.append(len(state.nodes))
            full = (state.nodes.allocatable("cpu") < 40_000) | (state.pod_count >= 2)
            yield Failure(self.name, "no place", full, lambda _: "")

    pool = node_pool("pool", rule("karpenter.k8s.aws/instance-category", "m"), aws=True)
    with registered(TwoPodsOnLargeNodes):
        session = open_objects(full_node(), pool, workload("web", 3))
        assert planned_cores(session) == [48, 48]
        assert not session.placement.unplaced
    offers = len(session.cluster.pools[0].offers)
    assert offers > 300
    assert sum(judged) < 100 * offers


def test_an_autoscaler_adds_no_node_that_the_plugin_would_refuse():
    class Nowhere(Plugin):
        def filter(self, pod, state):
            yield Failure(self.name, "never", state.nodes.all, lambda _: "never")

    with registered(Nowhere):
        assert not planned(open_objects(full_node(), node_pool(), train(2)))


def test_each_of_several_clusters_has_devices_of_its_own():
    # Without a reservation, the target's own scheduler picks the node.
    web = elected({NO_RESERVATION: "", KEPT_LABELS: "^device="}, replicas=5)
    web["spec"]["template"]["metadata"]["labels"] = (
        web["spec"]["template"]["metadata"]["labels"] | WANTED
    )
    placement = fleet(web, eu=region("eu", 2)).placement
    assert nodes_of(placement, "default/Deployment/web") == ["eu-1", "eu-2", "us-1"]


def test_admiraltys_own_schedulers_run_only_upstream_plugins():
    class Nowhere(Plugin):
        def filter(self, pod, state):
            yield Failure(self.name, "never", state.nodes.all, lambda _: "never")

    with registered(Nowhere):
        reserving = fleet(elected({}, replicas=2), eu=region("eu", 2)).placement
        direct = fleet(elected({NO_RESERVATION: ""}, replicas=2), eu=region("eu", 2)).placement
    assert (len(reserving.unplaced), len(direct.unplaced)) == (0, 2)


def test_a_plugin_that_opts_into_batching_is_asked_less_and_answers_the_same(monkeypatch):
    asked = []

    class Batched(Plugin):
        state_type = Holders
        shortcuts = Shortcut.BATCHING

        def filter(self, pod, state):
            def full():
                return state.nodes.mask_of(
                    n for n, held in Counter(in_use(state)).items() if held > 3
                )

            asked.append(pod.name)
            yield Failure(self.name, "full", full(), lambda _: "full", recompute=full)

    web = train(15)
    monkeypatch.setattr(OneDevice, "applies_to", lambda *_: False)
    with registered(Batched):
        quick, times = open_objects(*NODES, web).placement, len(asked)
        with shortcuts.disabled():
            assert story(quick) == story(open_objects(*NODES, web).placement)
    assert nodes_of(quick) == sorted("abc" * 4)
    assert times < 12 < len(asked) - times


def test_a_profile_can_disable_it():
    assert len(nodes_of(open_objects(*NODES, without("OneDevice"), train()).placement)) == 6


def test_a_profile_that_names_it_has_nothing_unmodelled():
    enabled = [{"name": "OneDevice"}, {"name": "Other"}]
    profile = configuration({"multiPoint": {"enabled": enabled}})
    placement = open_objects(*NODES, profile, train()).placement
    assert nodes_of(placement) == ["a", "b", "c"]
    assert placement.caveats(placement.unplaced[0]) == ["the scheduler plugin Other"]
