"""The disruption budget that ECK keeps for an Elasticsearch."""

import pytest

from podgrid_engine.formats.manifests import documents_from
from podgrid_engine.model.document import Generated
from podgrid_engine.whatif.rollout import Rollout
from tests.support.findings import opened
from tests.support.operators import elasticsearch, node_set, resource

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


def test_the_budget_counts_a_node_set_that_has_yet_to_go():
    labels = SELECTOR["matchLabels"]
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    spec = {"replicas": 2, "selector": SELECTOR, "template": pod}
    leaving = resource("apps/v1", "StatefulSet", "logs-es-old", spec)
    assert bounds(opened(elasticsearch(), leaving)) == [(4, None)]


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
