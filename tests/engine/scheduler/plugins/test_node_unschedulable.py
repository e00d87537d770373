from tests.support.scheduling import node, pod, predict, reasons

CORDONED = node("n1", unschedulable=True)


def test_a_cordon_keeps_pods_off():
    assert reasons(predict([CORDONED], pod())) == "1 node(s) were unschedulable"


def test_a_cordon_can_be_tolerated():
    toleration = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}
    assert predict([CORDONED], pod(tolerations=[toleration])).feasible == ["n1"]
