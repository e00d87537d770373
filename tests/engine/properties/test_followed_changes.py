"""Whatever is kept up to date change by change equals what is worked out from the beginning."""

from collections import Counter
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec import convert
from msgspec.structs import replace

from podgrid_engine.cluster import pod_store
from podgrid_engine.cluster.pod_store import Event, EventType
from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.chance import draw
from podgrid_engine.model.labels import ZONE
from podgrid_engine.model.node import Taint
from podgrid_engine.model.pod import PodState
from podgrid_engine.model.profile import Profile
from podgrid_engine.model.selectors import Requirement, Selector, SelectorIndex
from podgrid_engine.model.storage import Claim, Volume
from podgrid_engine.model.version import parse_version
from podgrid_engine.scheduler import pods_by_node, replica_batch
from podgrid_engine.scheduler.framework import Framework
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.scheduler.pod_index import ChangingIndex, by_label, by_term
from podgrid_engine.scheduler.queries import Having, PodSelection
from podgrid_engine.scheduler.scoring import ByLoad
from podgrid_engine.scheduler.storage import Storage
from podgrid_engine.simulation.budgets import budget_status
from podgrid_engine.simulation.simulation import place
from podgrid_engine.support import shortcuts
from podgrid_engine.whatif.drain import Drain, Upgrade
from podgrid_engine.whatif.nodes import RemoveNode, SetTaint
from podgrid_engine.whatif.replacement import ReplaceNodes
from tests.benchmarks.clusters import Size, newcomer
from tests.benchmarks.ordinary import ordinary_objects
from tests.benchmarks.pods import zone_spread
from tests.support.random_clusters import RandomCluster
from tests.support.sessions import open_objects
from tests.support.stories import story

SEEDS = range(3)


@pytest.fixture(scope="module")
def cluster():
    objects = list(ordinary_objects(Size(nodes=40, pods=240)))
    for budget in [each for each in objects if each["kind"] == "PodDisruptionBudget"][::2]:
        budget["status"] = {"disruptionsAllowed": 7}
    return open_objects(*objects).cluster


def random_event(store, found, random):
    """A pod goes, moves, loses its node or its health, or is again as it was found."""
    original = random.choice(found)
    pod = store.pods_of(original.workload).get(original.name)
    if pod is None or (pod is not original and random.random() < 0.5):
        return Event(EventType.CHANGED, original)
    versions = (
        replace(pod, node=None, state=PodState.PENDING),
        replace(pod, node=random.choice(store.state.nodes.names), state=PodState.PLACED),
        replace(pod, status=replace(pod.status, ready=False, terminating=random.random() < 0.5)),
    )
    if random.random() < 0.25:
        return Event(EventType.EVICTED, pod)
    return Event(EventType.CHANGED, random.choice(versions))


def changing_stores(cluster, seed, steps):
    """Yields a store after each of some changes. Now and then it goes on with a fork."""
    random, store, found = Random(seed), cluster.found.fork(), list(cluster.found.pods())
    for _ in range(steps):
        for _ in range(random.choice((1, 1, 2, 20))):
            store.apply(random_event(store, found, random))
        if random.random() < 0.15:
            store = store.fork()
        yield store


@pytest.mark.parametrize("seed", SEEDS)
def test_forks_of_forks_never_see_each_others_changes(cluster, seed, monkeypatch):
    for module in (pod_store, pods_by_node):
        monkeypatch.setattr(module, "_MOST_CHANGES_COPIED", 5)
    random, found = Random(seed), list(cluster.found.pods())
    stores = [(cluster.found.fork(), {pod.key: pod for pod in found})]
    for _ in range(200):
        store, expected = random.choice(stores[-4:])
        event = random_event(store, found, random)
        store.apply(event)
        expected[event.pod.key] = event.pod
        if event.what is EventType.EVICTED:
            del expected[event.pod.key]
        if random.random() < 0.1:
            stores.append((store.fork(), dict(expected)))
    for store, expected in stores:
        assert {pod.key: pod for pod in store.pods()} == expected
        assert store.pod_count == len(expected)
        for name, pods in zip(cluster.nodes.names, store.state.pods_on, strict=True):
            assert set(pods) == {pod for pod in expected.values() if pod.node == name}
        other, theirs = random.choice(stores)
        differing = {pod.workload for pod in {*expected.values()} ^ {*theirs.values()}}
        assert differing <= set(store.differing_from(other))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_query_counts_the_pods_that_it_matches(cluster, seed, monkeypatch):
    monkeypatch.setattr("podgrid_engine.scheduler.pod_counts._FEW_ARRAYS", 4 if seed else 64)
    pods, random = list(cluster.found.pods()), Random(seed)
    queries = [Having(by_term, term) for term in {t for pod in pods for t in pod.shape.terms}]
    for app in sorted({pod.labels["app"] for pod in pods}):
        for operator, values in (("In", (app,)), ("In", (app, "service-0")), ("NotIn", (app,))):
            selector = Selector((Requirement("app", operator, values),))
            queries += [
                PodSelection(None, selector),
                PodSelection(frozenset(["team-0"]), selector, with_terminating=False),
            ]
    zones = cluster.nodes.domains(ZONE)
    for store in changing_stores(cluster, seed, 40):
        pod_counts = store.state.pod_counts
        for query in random.sample(queries, 12):
            matches = [list(filter(query.matches, each)) for each in store.state.pods_on]
            counts = np.array(list(map(len, matches)))
            assert pod_counts.counts(query).tolist() == counts.tolist()
            assert (
                pod_counts.totals(query, zones).tolist() == zones.topology.totals(counts).tolist()
            )
            assert Counter(pod_counts.pods(query)) == Counter(p for each in matches for p in each)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_budget_has_the_status_that_counting_its_pods_gives(cluster, seed):
    budgets = [budget for each in cluster.catalog.budgets.values() for budget in each]
    allowances = set()
    for store in changing_stores(cluster, seed, 60):
        quick = [budget_status(budget, store, cluster) for budget in budgets]
        with shortcuts.disabled():
            assert quick == [budget_status(budget, store, cluster) for budget in budgets]
        allowances.update(each.allowed for each in quick)
    assert {0, 1} <= allowances


@pytest.mark.parametrize("version", ["1.34", "1.36"])
@pytest.mark.parametrize(
    "strategy", ["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"]
)
def test_one_node_gets_the_score_that_it_gets_among_all(cluster, strategy, version):
    """Some nodes lack a resource, and some hold more than they have."""
    random, names = Random(0), ("cpu", "memory", "ephemeral-storage")
    curve = [{"utilization": 0, "score": 0}, {"utilization": 10, "score": 0}]
    curve += [{"utilization": 60, "score": 10}, {"utilization": 100, "score": 3}]
    pods, compared = list(cluster.found.pods()), set()
    for count in (1, 2, 2, 3, 3):
        resources = [{"name": name, "weight": random.randint(1, 3)} for name in names[:count]]
        scoring = {"type": strategy, "resources": resources}
        scoring["requestedToCapacityRatio"] = {"shape": curve}
        profile = Profile(
            fit=convert({"scoringStrategy": scoring}, type(Profile().fit)),
            balance=convert(
                {"resources": [{"name": n} for n in names[:count]]}, type(Profile().balance)
            ),
        )
        shares = random.choice([(0, 0.03, 0.1, 1), (0.03, 0.1, 1)])
        sizes = {"cpu": 16_000, "memory": 2**35, "ephemeral-storage": 2**30}
        nodes = NodeTable(
            replace(node, allocatable={n: int(sizes[n] * random.choice(shares)) for n in names})
            for node in cluster.nodes
        )
        state = cluster.found.state.with_nodes(nodes, pods)
        framework = Framework(profile, Catalog(version=parse_version(version)))
        for _, each in framework.scorings(random.choice(pods), state).values():
            if isinstance(each, ByLoad):
                scores = each.of(slice(None)).tolist()
                assert list(map(each.singly(), range(len(nodes)))) == scores
                compared.update(scores)
    assert len(compared) > 20


@pytest.mark.parametrize("seed", SEEDS)
def test_a_table_that_nodes_join_and_leave_equals_a_new_table_of_the_same_nodes(cluster, seed):
    def columns(table):
        zones = table.topology(ZONE)
        arrays = (
            table.luck,
            table.scan_order,
            table.allocatable("cpu"),
            zones.codes,
            table.unschedulable,
        )
        taints = [(taint, mask.tolist()) for taint, mask in table.taints]
        return list(table), zones.values, taints, [each.tolist() for each in arrays]

    random, table = Random(seed), cluster.nodes
    expected = {node.name: node for node in table}
    for _ in range(40):
        changed = [
            replace(
                node,
                name=random.choice([node.name, f"{node.name}-new", f"{random.random()}"]),
                labels=random.choice([node.labels, {}, {ZONE: random.choice("afz")}]),
                taints=random.choice([(), (Taint("a"),), (Taint("b"), Taint("a"))]),
                unschedulable=random.random() < 0.3,
                allocatable={"cpu": random.randrange(9)},
            )
            for node in random.sample(list(table), random.randrange(4))
        ]
        expected |= {node.name: node for node in changed}
        gone = random.sample(list(expected), random.randrange(3))
        expected = {name: node for name, node in expected.items() if name not in gone}
        table = table.updated(changed, gone)
        if random.random() < 0.8:
            assert columns(table) == columns(NodeTable(expected.values()))


@pytest.mark.parametrize("seed", SEEDS)
def test_an_index_of_selectors_finds_those_that_match_in_their_order(seed):
    random, operators = Random(seed), ("In", "In", "NotIn", "Exists", "DoesNotExist")

    def requirement():
        values = tuple(random.choices("xyz", k=random.randrange(3)))
        return Requirement(random.choice("abc"), random.choice(operators), values)

    selectors = [Selector(tuple(requirement() for _ in range(n % 3))) for n in range(40)]
    index = SelectorIndex((each, number) for number, each in enumerate(selectors))
    for _ in range(30):
        labels = {key: random.choice("xyz") for key in random.sample("abc", random.randrange(4))}
        matching = [number for number, each in enumerate(selectors) if each.matches(labels)]
        assert index.selecting(labels) == matching


@pytest.mark.parametrize("when", ["DoNotSchedule", "ScheduleAnyway"])
def test_a_batch_that_outlasts_cordons_places_as_whole_attempts_do(when):
    """A cordon empties a domain of this spread, and one node has a taint that only discourages."""
    rules = zone_spread("newcomer", when)
    rules["topologySpreadConstraints"][0]["nodeTaintsPolicy"] = "Honor"
    objects = [*ordinary_objects(Size(nodes=4, pods=12)), newcomer(14, rules)]
    cluster, taint = open_objects(*objects).cluster, Taint("spot", effect="PreferNoSchedule")
    first, second, *_ = cluster.nodes.names
    what_ifs = [Upgrade(), SetTaint(first, taint), Drain(second), SetTaint(first, taint, on=False)]
    quick = story(place(cluster, [*what_ifs, Drain(cluster.nodes.names[2])]))
    with shortcuts.disabled():
        assert quick == story(place(cluster, [*what_ifs, Drain(cluster.nodes.names[2])]))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_nodes_that_are_short_of_a_resource_are_those_with_less_free(
    cluster, seed, monkeypatch
):
    monkeypatch.setattr("podgrid_engine.scheduler.state._NODES_TO_A_SINGLE", 1)
    random, answers = Random(seed), []
    needs = [("pods", 104), ("pods", 105), ("cpu", 7400), ("cpu", 15_400)]
    for store in changing_stores(cluster, seed, 60):
        for resource, amount in random.sample(needs, 2):
            expected = (store.state.free(resource) < amount).tolist()
            answers.append((store.state.short_of(resource, amount), expected))
    assert all(mask.tolist() == expected for mask, expected in answers)
    assert len({tuple(expected) for _, expected in answers}) > 20


def test_replicas_that_score_only_the_nodes_they_find_go_where_they_would_anyway(monkeypatch):
    """As in a cluster of thousands of nodes, the first few do not score them all."""
    monkeypatch.setattr(replica_batch, "_ARRAY_OVERHEAD", -90)
    objects = [*ordinary_objects(Size(nodes=150, pods=150)), newcomer(12, rules={})]
    cluster = open_objects(*objects).cluster
    quick = story(place(cluster))
    with shortcuts.disabled():
        assert quick == story(place(cluster))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_table_with_changed_taints_equals_a_new_table_of_the_same_nodes(cluster, seed):
    random, table = Random(seed), cluster.nodes
    taints = [Taint(key, effect=effect) for key in "abc" for effect in ("NoSchedule", "NoExecute")]
    expected = {node.name: node for node in table}
    for _ in range(40):
        changed = [
            replace(
                node,
                taints=tuple(random.sample(taints, random.randrange(3))),
                unschedulable=random.random() < 0.3,
            )
            for node in random.sample(list(expected.values()), random.choice((1, 1, 3, 36)))
        ]
        expected |= {node.name: node for node in changed}
        table, fresh = table.updated(changed), NodeTable(expected.values())
        assert [table[at] for at in range(len(table))] == list(table) == list(fresh)
        assert table.unschedulable.tolist() == fresh.unschedulable.tolist()
        ours, theirs = ([(t, mask.tolist()) for t, mask in each.taints] for each in (table, fresh))
        assert ours == theirs
    assert table.luck.tolist() == list(map(draw, table.names))


def seen_by_the_scheduler(state, selection):
    arrays = {
        "claims": state.claim_count,
        "selected": state.pod_counts.counts(selection),
        **{name: state.used(name) for name in ("pods", "cpu", "memory")},
        **{f"scored {name}": each for name, each in state.score_requested.items()},
        **{f"lower {name}": each for name, each in state.pod_counts.load_below(1).items()},
    }
    return list(map(set, state.pods_on)), {name: each.tolist() for name, each in arrays.items()}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_state_that_nodes_join_and_leave_equals_one_that_is_built_anew(cluster, seed):
    random, store, spare = Random(seed), cluster.found.fork(), []
    selection, carried = PodSelection(frozenset(["team-0"]), Selector()), 0
    for step in range(25):
        nodes = list(store.state.nodes)
        leaving = nodes.pop(random.randrange(len(nodes)))
        # Now and then a pod stays behind, and counts again if its node comes back.
        for pod in store.state.pods_on[store.state.nodes.position[leaving.name]][step == 20 :]:
            store.apply(Event(EventType.CHANGED, replace(pod, node=random.choice(nodes).name)))
        joining = spare.pop() if step % 2 else replace(leaving, name=f"{random.random()}")
        spare.append(leaving)
        table = NodeTable([*nodes, joining])
        carried += store.state.on_nodes(table) is not None
        store.apply(Event(EventType.NODES, nodes=table))
        rebuilt = cluster.found.state.with_nodes(table, store.pods())
        assert seen_by_the_scheduler(store.state, selection) == seen_by_the_scheduler(
            rebuilt, selection
        )
    assert carried > 10


@pytest.mark.parametrize("seed", SEEDS)
def test_nodes_are_replaced_as_they_are_with_everything_worked_out_again(seed):
    random = RandomCluster(seed, claims=seed % 2)
    cluster = open_objects(*random.objects).cluster
    what_ifs = [ReplaceNodes("all", tuple(random.names[1:])), RemoveNode(random.names[0])]
    quick = story(place(cluster, what_ifs))
    with shortcuts.disabled():
        assert quick == story(place(cluster, what_ifs))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_volumes_for_a_claim_are_those_that_a_look_at_all_of_them_finds(seed):
    random, keys = Random(seed), [("default", f"data-{number}") for number in range(8)]
    storage, offered = Storage(), 0

    def add_volume_by_hand():
        storage.unshare()
        name, claim = f"disk-{random.random()}", random.choice([None, None, *keys])
        storage.volumes[name] = Volume(name=name, size=random.randrange(1, 4), claim=claim)

    for _ in range(300):
        key, move = random.choice(keys), random.random()
        if move < 0.05:
            add_volume_by_hand()
        elif move < 0.3:
            storage = storage.fork()
        elif key in storage.claims:
            storage.delete_claim(key)
        else:
            template = Claim(class_name="", size=random.randrange(1, 3))
            use = SimpleNamespace(name=key[1], template=template)
            storage.create_claims(SimpleNamespace(namespace=key[0], claims=[use]))
        quick = [storage.volumes_for(each, Claim(class_name="")) for each in keys]
        with shortcuts.disabled():
            assert quick == [storage.volumes_for(each, Claim(class_name="")) for each in keys]
        offered += any(quick)
    assert offered > 50


@pytest.mark.parametrize("seed", SEEDS)
def test_a_forked_index_files_its_pods_as_a_new_one_with_the_same_history_does(cluster, seed):
    random, pods = Random(seed), list(cluster.found.pods())
    start = [pod for pod in pods if not pod.shape.terms or pod.labels["app"] == "service-0"]
    pairs = [(ChangingIndex(start), ChangingIndex(start))]
    for _ in range(150):
        quick, plain = random.choice(pairs[-3:])
        if random.random() < 0.2:
            pairs.append((quick.fork(), ChangingIndex(plain.pods)))
        else:
            pod = random.choice(pods)
            for index in (quick, plain):
                (index.remove if pod in index.pods else index.add)(pod)
        facet, pair = random.choice((by_term, by_label("app"))), random.choice(pairs)
        ours, theirs = ({k: list(v) for k, v in each.buckets(facet).items() if v} for each in pair)
        assert ours == theirs
        assert pair[0].terms.filed == pair[1].terms.filed
    assert pairs[-1][0]._base


def test_the_workloads_outside_a_growing_set_are_those_that_it_lacks(cluster):
    random, index, known = Random(0), cluster.index, set()
    for _ in range(30):
        workloads = list(index.workloads.values())
        known.update(random.sample(workloads, 2))
        changed = random.choice(workloads)
        index = index.after({changed.id: replace(changed, revision="other")})
        for each in (known, set(random.sample(workloads, 5))):
            outside = set(map(index.workloads.get, index.outside(each)))
            assert outside == set(index.workloads.values()) - each
