import pytest
from msgspec.structs import replace

from podgrid_engine.editing.one_key import accepted, add_rule
from podgrid_engine.editing.presets import apart_rule, near_rule, own_selector, spread_rule
from podgrid_engine.findings.goals.offers import offers_for
from podgrid_engine.support.errors import InputError
from tests.support.rules import WEB, session_of, workload

DB = "data/Deployment/db"


def nodes_of(session, workload_id=WEB):
    return [pod.node for pod in session.placement.pods_of(workload_id)]


def with_rule(session, build, *others, **arguments):
    workloads = [session.cluster.workloads[each] for each in (WEB, *others)]
    return accepted(session, add_rule(session, build(session, *workloads, **arguments)))


def test_spread_over_zones():
    session = with_rule(session_of(workload(outer={"replicas": 9})), spread_rule)
    assert sorted(node[0] for node in nodes_of(session)) == list("aaabbbccc")


@pytest.mark.parametrize(("required", "pending"), [(True, 1), (False, 0)])
def test_one_per_node(required, pending):
    session = with_rule(session_of(workload(outer={"replicas": 5})), apart_rule, required=required)
    assert set(nodes_of(session)) - {None} == {"a1", "a2", "b1", "c1"}
    assert nodes_of(session).count(None) == pending


@pytest.mark.parametrize(
    ("build", "nodes"), [(near_rule, {"a1", "b1"}), (apart_rule, {"a2", "c1"})]
)
def test_near_and_away_reach_into_another_namespace(build, nodes):
    database = workload("db", namespace="data", nodeSelector={"disk": "ssd"})
    session = with_rule(session_of(workload(), database), build, DB)
    assert set(nodes_of(session, DB)) == {"a1", "b1"}
    assert set(nodes_of(session)) <= nodes


@pytest.mark.parametrize(
    ("own", "others", "expected"),
    [
        ({"team": "t", "app": "web", "version": "1"}, [], "app=web"),
        ({"app": "shop", "part": "web"}, [{"app": "shop", "part": "db"}], "part=web"),
        ({"a": "1", "b": "1", "c": "1"}, [{"a": "1", "b": "1"}, {"b": "1", "c": "1"}], "a=1,c=1"),
        ({"app": "x", "helm.sh/chart": "x-1"}, [{"app": "x"}], "app=x"),
    ],
)
def test_without_a_selector_the_fewest_stable_labels_serve(own, others, expected):
    rivals = [workload(f"other-{index}", labels=labels) for index, labels in enumerate(others)]
    session = session_of(workload(labels=own), workload(namespace="far", labels=own), *rivals)
    web = session.cluster.workloads[WEB]
    assert own_selector(session, web) == web.selector
    assert str(own_selector(session, replace(web, selector=None))) == expected


def test_pods_with_no_label_cannot_be_selected():
    spec = {"containers": [{"name": "a", "image": "a"}]}
    session = session_of(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec}
    )
    with pytest.raises(InputError, match="no label"):
        own_selector(session, session.cluster.workloads["default/Pod/p"])


@pytest.mark.parametrize("title", ["Keep away from…", "Keep near…"])
def test_a_preset_for_another_workload_finds_the_term_that_is_there(title):
    def built(session):
        web, database = (session.cluster.workloads[each] for each in (WEB, DB))
        return next(each for each in offers_for(session, web) if each.title == title).build(
            database
        )

    session = session_of(workload(), workload("db", namespace="data"))
    assert built(session).slot is None
    assert built(accepted(session, add_rule(session, built(session)))).slot is not None


def test_a_cron_job_is_not_selected_by_the_name_of_one_run():
    template = {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}
    spec = {"schedule": "@daily", "jobTemplate": {"spec": {"template": template}}}
    session = session_of(
        {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "report"}, "spec": spec}
    )
    with pytest.raises(InputError, match="no label"):
        own_selector(session, session.cluster.workloads["default/CronJob/report"])
