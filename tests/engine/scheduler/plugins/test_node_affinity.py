import pytest

from tests.support.findings import expression
from tests.support.scheduling import (
    configuration,
    named,
    node,
    node_affinity,
    pod,
    predict,
    reasons,
    scores,
    without,
)

NODES = [
    node("n1", labels={"disk": "ssd", "generation": "07"}),
    node("n2", labels={"disk": "hdd", "generation": "next"}),
    node("n3"),
]
SSD, HDD = expression("disk", "In", "ssd"), expression("disk", "In", "hdd")
NO_INTEGER = expression("generation", "Gt", "new")


def term(*expressions):
    return {"matchExpressions": list(expressions)}


def prefers(*weighted):
    preferred = [{"weight": weight, "preference": term(each)} for weight, each in weighted]
    return pod(affinity=node_affinity(preferred=preferred))


@pytest.mark.parametrize(
    ("terms", "feasible"),
    [
        ([term(SSD), term(HDD)], ["n1", "n2"]),
        ([term(SSD, HDD)], []),
        ([term(expression("disk", "NotIn", "ssd"))], ["n2", "n3"]),
        ([term(expression("disk", "DoesNotExist"))], ["n3"]),
        ([term(expression("generation", "Lt", "8"))], ["n1"]),
        ([term(NO_INTEGER), term(HDD)], ["n2"]),
        ([{}], []),
        ([named("n1"), named("n3")], ["n1", "n3"]),
    ],
)
def test_required_terms(terms, feasible):
    assert predict(NODES, pod(affinity=node_affinity(*terms))).feasible == feasible


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("1.31.4", "1 Insufficient cpu"),
        ("1.32.3", "1 Insufficient cpu, 2 node(s) didn't satisfy plugin(s) [NodeAffinity]"),
    ],
)
def test_only_named_nodes_are_looked_at(version, expected):
    incoming = pod(cpu="9", affinity=node_affinity(named("n1")))
    assert reasons(predict(NODES, incoming, version)) == expected


def test_names_mean_nothing_without_the_plugin():
    incoming = pod(cpu="9", affinity=node_affinity(named("n1")))
    prediction = predict([*NODES, without("NodeAffinity")], incoming, "1.31.4")
    assert reasons(prediction) == "3 Insufficient cpu"


def test_two_names_at_once_conflict():
    prediction = predict(NODES, pod(affinity=node_affinity(named("n1", "n2"))))
    assert prediction.message == "0/3 nodes are available: pod affinity terms conflict. not found"


def test_weights_add_up_and_scale_to_the_best():
    incoming = prefers((60, SSD), (30, expression("disk", "Exists")))
    assert scores(predict(NODES, incoming), "NodeAffinity") == [200, 66, 0]


def test_a_profile_adds_its_own_affinity():
    added = configuration(NodeAffinity={"addedAffinity": node_affinity(term(SSD))["nodeAffinity"]})
    assert reasons(predict([*NODES, added], pod(nodeSelector={"disk": "hdd"}))) == (
        "1 node(s) didn't match Pod's node affinity/selector, "
        "2 node(s) didn't match scheduler-enforced node affinity"
    )


def test_a_bad_operand_in_a_preference_is_an_error_even_where_it_is_not_scored():
    unscored = configuration({"score": {"disabled": [{"name": "NodeAffinity"}]}})
    assert predict([*NODES, unscored], prefers((1, SSD), (1, NO_INTEGER))).message == (
        'running PreScore plugin "NodeAffinity": [1].matchExpressions[0].values[0]: '
        "Invalid value: \"new\": for 'Gt', 'Lt' operators, the value must be an integer"
    )


def test_a_bad_operand_goes_unnoticed_with_one_feasible_node():
    assert predict(NODES[:1], prefers((1, NO_INTEGER), (2, NO_INTEGER))).tied == ["n1"]


def test_several_bad_operands_are_listed():
    message = predict(NODES, prefers((1, NO_INTEGER), (2, NO_INTEGER))).message
    assert message.startswith('running PreScore plugin "NodeAffinity": [[0].matchExpressions[0]')
    assert "integer, [1].matchExpressions[0]" in message
