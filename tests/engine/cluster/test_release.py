import pytest
from msgspec.structs import replace

from podgrid_engine.cluster.options import Options
from podgrid_engine.session import Session
from podgrid_engine.support.errors import InputError
from tests.support.scheduling import node, pod
from tests.support.sessions import open_objects

TAINT = {"key": "team", "value": "data", "effect": "NoSchedule"}
NEWER = (
    "Kubernetes 1.39 is newer than podgrid knows, so it is placed by the rules of 1.37, "
    "and unknown fields are taken to be new."
)


def placed(server=None, kubelets=(None,), assumed=None):
    nodes = [node(f"n{number}", taints=[TAINT]) for number in range(len(kubelets))]
    for each, version in zip(nodes, kubelets, strict=True):
        if version:
            each["status"]["nodeInfo"] = {"kubeletVersion": version}
    inventory = replace(open_objects(*nodes, pod()).loaded.inventory, server_version=server)
    options = Options(assume={"kubernetes": assumed} if assumed else {})
    return Session.open(inventory, options).placement


@pytest.mark.parametrize(
    ("clues", "rules", "notes"),
    [
        ({}, "1.36.3", ["The input states no Kubernetes version; assuming 1.36."]),
        ({"kubelets": ["v1.31.9-eks-4f2d", "v1.32.1+k3s1", "odd"]}, "1.32.1", []),
        ({"server": "v1.33.2-gke.100", "kubelets": ["v1.31.0"]}, "1.33.2", []),
        ({"server": "v1.33.2", "assumed": "1.30.8"}, "1.30.8", []),
        ({"server": "v1.37.1"}, "1.37.1", []),
        ({"assumed": "1.35"}, "1.35.4", []),
        ({"server": "v1.39.1"}, "1.39.1", [NEWER]),
        ({"assumed": "1.9"}, "1.30.3", ["Kubernetes 1.9 is placed by the rules of 1.30."]),
    ],
)
def test_which_rules_apply_and_what_is_said_about_it(clues, rules, notes):
    placement = placed(**clues)
    assert str(placement.cluster.catalog.version) == rules
    assert [each for each in placement.assumptions if "Kubernetes" in each] == notes


@pytest.mark.parametrize(("kubelet", "words"), [("v1.33.4", "{team: data}"), ("v1.35.0", "(s)")])
def test_the_message_is_that_of_the_release(kubelet, words):
    [pending] = placed(kubelets=[kubelet]).unplaced
    assert f"{words}. " in pending.message


def test_an_assumed_version_must_be_one():
    with pytest.raises(InputError, match="kubernetes=latest: expected a version"):
        placed(assumed="latest")
