import pytest

from tests.support.scheduling import node, pod, predict, reasons, scores

TAINTED = node("n1", taints=[{"key": "dedicated", "value": "db", "effect": "NoSchedule"}])


@pytest.mark.parametrize(
    ("toleration", "feasible"),
    [
        ({"key": "dedicated", "value": "db"}, ["n1"]),
        ({"key": "dedicated", "operator": "Exists", "effect": "NoSchedule"}, ["n1"]),
        ({"operator": "Exists"}, ["n1"]),
        ({"key": "dedicated", "value": "web"}, []),
        ({"key": "dedicated"}, []),
        ({"key": "dedicated", "value": "db", "effect": "NoExecute"}, []),
    ],
)
def test_a_toleration_must_match_key_value_and_effect(toleration, feasible):
    assert predict([TAINTED], pod(tolerations=[toleration])).feasible == feasible


@pytest.mark.parametrize(
    ("version", "reason"),
    [
        ("1.34.0", "1 node(s) had untolerated taint {dedicated: db}"),
        ("1.34.3", "1 node(s) had untolerated taint(s)"),
    ],
)
def test_only_older_releases_name_the_taint(version, reason):
    assert reasons(predict([TAINTED], pod(), version)) == reason


def test_each_soft_taint_lowers_the_score():
    soft = [{"key": key, "effect": "PreferNoSchedule"} for key in "abc"]
    nodes = [node("n0"), node("n1", taints=soft[:1]), node("n3", taints=soft)]
    assert scores(predict(nodes, pod()), "TaintToleration") == [300, 201, 0]
