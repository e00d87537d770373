import pytest
from msgspec.structs import replace

from podgrid_engine.editing import kinds
from podgrid_engine.editing.listing import BY_OPERATOR, rules_at, rules_of, twins_of
from podgrid_engine.editing.one_key import add_rule, delete_rule, flip_rule
from podgrid_engine.editing.presets import apart_rule, spread_rule
from podgrid_engine.editing.raw_yaml import placement_yaml, yaml_edit
from podgrid_engine.findings.goals.offers import offers_for
from podgrid_engine.formats.yaml_text import parse_yaml
from podgrid_engine.model.podspec import PREFERRED, REQUIRED
from podgrid_engine.model.workload import Location
from podgrid_engine.support.errors import InputError
from tests.support.rules import (
    WEB,
    applied,
    rule_of,
    session_of,
    spread,
    term,
    workload,
)

SSD = {"matchExpressions": [{"key": "disk", "operator": "In", "values": ["ssd"]}]}
A2 = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a2"]}]}


def test_lists_every_kind_with_what_it_matches():
    session = session_of(
        workload(
            outer={"strategy": {"type": "Recreate"}},
            containers=[{"name": "a", "image": "a", "resources": {"requests": {"memory": "1Gi"}}}],
            nodeSelector={"cores": "16"},
            affinity={
                "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [SSD, A2]}},
                "podAffinity": {PREFERRED: [{"weight": 5, "podAffinityTerm": term("db")}]},
                "podAntiAffinity": {REQUIRED: [term("db", namespaceSelector={})]},
            },
            topologySpreadConstraints=[spread()],
            tolerations=[{"key": "gpu", "operator": "Exists"}],
            priorityClassName="high",
        ),
        workload("db", namespace="data"),
    )
    rows = [
        (
            r.kind.name,
            r.strength,
            f"{r.summary}  {r.detail}".strip(),
            r.dial and r.dial.read(r.value),
            str(r.matches or ""),
        )
        for r in rules_of(session, WEB)
    ]
    assert rows == [
        ("replicas", None, "", "3", ""),
        ("nodes", None, "cores=16", None, "2 nodes"),
        ("nodes", "required", "disk=ssd", None, "2 nodes"),
        ("nodes", "required", "or metadata.name=a2", None, "1 node"),
        ("near", "preferred", "hostname  app=db", "5", "0 pods"),
        ("apart", "required", "hostname  app=db in *", None, "3 pods"),
        ("spread", "required", "zone  app=web", "1", "3 pods"),
        ("tolerate", None, "gpu", None, "1 node"),
        ("priority", None, "high", None, ""),
        ("requests", None, "", "1Gi", ""),
        ("rollout", None, "Recreate", None, ""),
    ]
    location = rule_of(session, kinds.NODE_AFFINITY, 1).location
    assert location.value == A2
    assert location.line > rule_of(session, kinds.NODE_AFFINITY).location.line


def test_pods_without_their_owner_are_read_only():
    owner = {"apiVersion": "example.com/v1", "kind": "Herd", "name": "h", "uid": "1"}
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "h-0", "ownerReferences": [owner]},
        "spec": {
            "nodeName": "a1",
            "nodeSelector": {"disk": "ssd"},
            "containers": [{"name": "a", "image": "a"}],
        },
    }
    session = session_of(pod)
    rule = rule_of(session, kinds.NODE_SELECTOR, workload_id="default/Herd/h")
    assert rule.read_only == "only its pods are in the input"
    assert offers_for(session, rule.workload) == []
    assert placement_yaml(rule.workload) == ""
    with pytest.raises(InputError, match="read-only"):
        delete_rule(session, rule)


def test_twins_share_a_constraint_and_fall_under_its_selector():
    shared = spread(labels={"group": "g"})

    def member(name, constraint=shared, group="g", namespace="default"):
        labels = {"app": name, "group": group}
        return workload(
            name, namespace=namespace, labels=labels, topologySpreadConstraints=[constraint]
        )

    session = session_of(
        member("web"),
        member("twin"),
        member("looser", shared | {"maxSkew": 2}),
        member("outside", group="h"),
        member("elsewhere", namespace="other"),
    )
    assert [t.workload.name for t in twins_of(session, rule_of(session, kinds.SPREAD))] == ["twin"]


class TestCustomResource:
    """It keeps `affinity` under `spec.scheduler`, and has no other placement field."""

    OPERATORS = term("operator")

    def resource(self, scheduler=None, effective=()):
        session = session_of(workload())
        plain = session.cluster.workloads[WEB]
        body = {"spec": {"size": 3} | ({} if scheduler is None else {"scheduler": scheduler})}
        document = replace(plain.document, content=body)
        spec = {"affinity": {"podAntiAffinity": {REQUIRED: [*effective, self.OPERATORS]}}}
        return session, replace(
            plain,
            document=document,
            template={"metadata": {"labels": {"app": "web"}}, "spec": spec},
            locations={("spec", "affinity"): Location(document, ("spec", "scheduler", "affinity"))},
            replicas_at=Location(document, ("spec", "size")),
            strategy_at=None,
        )

    def test_offers_only_its_own_fields(self):
        session, custom = self.resource()
        assert [offer.title for offer in offers_for(session, custom)] == [
            "One per node",
            "Keep away from…",
            "Keep near…",
            "Node affinity",
            "Pod affinity",
            "Pod anti-affinity",
        ]
        with pytest.raises(InputError, match="has no field"):
            add_rule(session, spread_rule(session, custom))

    def test_an_edit_lands_at_its_own_path(self):
        session, custom = self.resource()
        edit = add_rule(session, apart_rule(session, custom))
        affinity = {"podAntiAffinity": {REQUIRED: [term(matchLabelKeys=["pod-template-hash"])]}}
        expected = {"spec": {"size": 3, "scheduler": {"affinity": affinity}}}
        assert applied(custom.document.body, edit) == expected

    def test_the_operators_rules_follow_and_are_read_only(self):
        written = {"affinity": {"podAntiAffinity": {REQUIRED: [term()]}}}
        session, custom = self.resource(written, effective=[term()])
        own, added = rules_at(session, kinds.APART, custom, kinds.APART.required_home)
        assert (own.read_only, added.read_only, added.value) == ("", BY_OPERATOR, self.OPERATORS)
        with pytest.raises(InputError, match=BY_OPERATOR):
            flip_rule(session, added)
        assert applied(custom.document.body, delete_rule(session, own)) == {"spec": {"size": 3}}

    def test_a_rule_that_the_operator_extends_is_shown_both_ways(self):
        written = {"affinity": {"podAntiAffinity": {REQUIRED: [term()]}}}
        session, custom = self.resource(written, effective=[term(namespaces=["x"])])
        rules = rules_at(session, kinds.APART, custom, kinds.APART.required_home)
        assert [rule.read_only for rule in rules] == ["", BY_OPERATOR, BY_OPERATOR]

    def test_yaml_has_only_its_own_fields(self):
        session, custom = self.resource()
        assert parse_yaml(placement_yaml(custom)) == [{"replicas": 3}]
        edit = yaml_edit(session, custom, "replicas: 4\naffinity: {}")
        expected = {"spec": {"size": 4, "scheduler": {"affinity": {}}}}
        assert applied(custom.document.body, edit) == expected
        with pytest.raises(InputError, match="nodeSelector is not a field here"):
            yaml_edit(session, custom, "nodeSelector: {a: b}")

    def test_flipping_mends_a_term_in_the_wrong_shape(self):
        wrapped = {"weight": 7, "podAffinityTerm": term()}
        session, custom = self.resource({"affinity": {"podAntiAffinity": {REQUIRED: [wrapped]}}})
        own = rules_at(session, kinds.APART, custom, kinds.APART.required_home)[0]
        after = applied(custom.document.body, flip_rule(session, own))
        assert after["spec"]["scheduler"] == {
            "affinity": {"podAntiAffinity": {PREFERRED: [wrapped]}}
        }

    def test_a_misshapen_list_is_not_overwritten(self):
        session, custom = self.resource({"affinity": {"podAntiAffinity": [term()]}})
        with pytest.raises(InputError, match="podAntiAffinity has the wrong shape"):
            add_rule(session, apart_rule(session, custom))
