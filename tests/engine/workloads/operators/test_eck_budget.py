"""The disruption budget that ECK keeps for an Elasticsearch."""

import pytest

from podgrid_engine.formats.manifests import documents_from
from podgrid_engine.model.document import Generated
from podgrid_engine.simulation.budgets import budget_status
from podgrid_engine.whatif.drain import Drain
from podgrid_engine.whatif.pods import DeletePods
from podgrid_engine.whatif.rollout import Rollout
from tests.support.findings import opened
from tests.support.operators import admitted, elasticsearch, names, node_set, resource, running_pods

SELECTOR = {"matchLabels": {"elasticsearch.k8s.elastic.co/cluster-name": "logs"}}


def bounds(session):
    budgets = session.placement.cluster.catalog.budgets.get("default", ())
    return [(e.min_available, e.max_unavailable) for e in budgets if e.selector is not None]


def written(most):
    return {"spec": {"selector": SELECTOR, "maxUnavailable": most}}


@pytest.mark.parametrize(("role", "least"), [("data_warm", 4), ("data_frozen", 3)])
def test_the_only_data_node_may_not_be_evicted(role, least):
    masters = node_set("masters", 3, config={"node.roles": ["master"]})
    body = elasticsearch(masters, node_set(count=1, config={"node.roles": [role]}))
    assert bounds(opened(body)) == [(least, None)]


def leaving():
    labels = SELECTOR["matchLabels"]
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    spec = {"replicas": 2, "selector": SELECTOR, "template": pod}
    return resource("apps/v1", "StatefulSet", "logs-es-old", spec)


def test_the_budget_counts_a_node_set_that_has_yet_to_go():
    assert bounds(opened(elasticsearch(), leaving())) == [(4, None)]


@pytest.mark.parametrize(("surge", "made", "least"), [(0, 0, 1), (2, 2, 3)])
def test_a_node_set_is_not_made_while_one_that_has_yet_to_go_uses_up_the_surge(surge, made, least):
    session = opened(paced(node_set(count=2), maxSurge=surge), leaving())
    assert len(session.placement.store.pods_of("default/Elasticsearch/logs/data")) == made
    assert bounds(session) == [(least, None)]


@pytest.mark.parametrize(
    ("changed", "expected"), [({}, []), (written(2), [(None, 2)]), (None, [(2, None)])]
)
def test_a_budget_in_the_cluster_follows_a_change(changed, expected):
    first = elasticsearch(podDisruptionBudget=written(1))
    owner = {key: first[key] for key in ("apiVersion", "kind")} | {"controller": True}
    metadata = {"name": "logs-es-default", "namespace": "default"}
    metadata["ownerReferences"] = [owner | {"name": "logs"}]
    made = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata}
    change = [elasticsearch(podDisruptionBudget=changed)]
    rollout = Rollout(documents_from(change, Generated("change"), "default"))
    assert bounds(opened(first, made | written(1)).apply(rollout)) == expected


def changed_to(first, changed):
    return opened(first).apply(Rollout(documents_from([changed], Generated("change"), "default")))


def needed_and_allowed(session):
    placement = session.placement
    (budget,) = placement.cluster.catalog.budgets["default"]
    status = budget_status(budget, placement.store, placement.cluster)
    return status.desired, status.allowed


def paced(*node_sets, budget=None, **change_budget):
    strategy = {"changeBudget": change_budget}
    return elasticsearch(*node_sets, updateStrategy=strategy, podDisruptionBudget=budget)


@pytest.mark.parametrize(
    ("surge", "budget", "expected"),
    [
        (-1, None, (5, 0)),
        (1, None, (3, 0)),
        (-1, {"spec": {"selector": SELECTOR, "minAvailable": 1}}, (1, 2)),
    ],
)
def test_the_budget_counts_the_pods_that_a_stuck_change_keeps(surge, budget, expected):
    nowhere = node_set("renamed", podTemplate={"spec": {"schedulingGates": [{"name": "wait"}]}})
    first, changed = (
        paced(each, budget=budget, maxUnavailable=0, maxSurge=surge)
        for each in (node_set(), nowhere)
    )
    session = changed_to(first, changed)
    assert needed_and_allowed(session) == expected
    node = session.placement.placed("default/Elasticsearch/logs/data")[0].node
    verdict = session.apply(Drain(node)).placement.stages[-1].verdict
    assert ("cannot be evicted" in verdict) == (budget is None)


def test_the_budget_shrinks_once_the_pods_have_gone():
    session = changed_to(elasticsearch(node_set(count=5)), elasticsearch())
    assert needed_and_allowed(session) == (2, 1)


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [({}, []), ({"creationTimestamp": None}, []), ({"labels": {"team": "data"}}, [(2, None)])],
)
def test_a_budget_that_is_switched_off_stays_off_as_eck_stores_it(metadata, expected):
    body = elasticsearch(podDisruptionBudget={"metadata": metadata, "spec": {}})
    assert bounds(opened(body)) == expected


def stuck_by_a_change():
    first, changed = (paced(node_set(count=n), maxUnavailable=0, maxSurge=0) for n in (5, 3))
    gated = {"podTemplate": {"spec": {"schedulingGates": [{"name": "wait"}]}}}
    changed["spec"]["nodeSets"].append(node_set("other", 2, **gated))
    return changed_to(first, changed)


def found_in_a_scale_down():
    return opened(admitted(elasticsearch()), *running_pods(elasticsearch(node_set(count=5))))


@pytest.mark.parametrize("stuck", [stuck_by_a_change, found_in_a_scale_down])
@pytest.mark.parametrize("ordinal", [3, 4])
def test_a_pod_that_a_scale_down_has_yet_to_remove_comes_back(stuck, ordinal):
    session, data = stuck(), "default/Elasticsearch/logs/data"
    pods = session.placement.pods_of(data)
    after = session.apply(DeletePods("Delete", (pods[ordinal],)))
    assert names(after, data) == [f"logs-es-data-{n}" for n in range(5)]
    assert needed_and_allowed(after)[0] == needed_and_allowed(session)[0]
