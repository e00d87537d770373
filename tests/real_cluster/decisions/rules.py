"""Random placement rules: tolerations, node affinity, pod affinity and spread."""

from tests.real_cluster.decisions.dice import given
from tests.real_cluster.decisions.nodes import HOST, LABEL_VALUES, REGION, TAINTS, ZONE

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
APPS = ("web", "db", "cache", "queue")
TOPOLOGY_KEYS = (HOST, HOST, HOST, ZONE, ZONE, ZONE, REGION, "rack", "pool")


def random_labels(dice):
    return given(
        app=dice.maybe(0.95, dice.choice(APPS)),
        rev=dice.maybe(0.8, dice.pick("r1", "r2")),
        tier=dice.maybe(0.5, dice.pick("front", "back")),
    )


def random_selector(dice, app):
    """Selects pods, mostly those of `app`. It never names `rev`, which label keys add."""
    own = {"matchLabels": {"app": app if app and dice.chance(0.6) else dice.choice(APPS)}}
    expression = dice.pick(
        {"key": "app", "operator": "In", "values": dice.some(APPS, most=3)},
        {"key": "app", "operator": "NotIn", "values": dice.some(APPS)},
        {"key": "tier", "operator": dice.pick("Exists", "DoesNotExist")},
        {"key": "tier", "operator": dice.pick("In", "NotIn"), "values": ["front"]},
    )
    others = {"matchExpressions": [expression]}
    return dice.choices([own, others, own | others, {}], weights=[12, 5, 2, 1])[0]


def random_toleration(dice):
    key, value = dice.choice(TAINTS)
    effect = dice.pick(None, None, "NoSchedule", "NoExecute", "PreferNoSchedule")
    return dice.pick(
        given(key=key, value=value, effect=effect),
        given(key=key, value=dice.pick(value, "other"), operator="Equal", effect=effect),
        given(key=key, operator="Exists", effect=effect),
        given(operator="Exists", effect=effect),
        given(key=key, operator="Exists", effect="NoExecute", tolerationSeconds=30),
        given(key="node.kubernetes.io/unschedulable", operator="Exists", effect=effect),
    )


def spread_constraints(dice, selection):
    """`selection` makes the fields that say which pods each constraint counts."""
    pairs = dice.several(
        lambda: (dice.choice(TOPOLOGY_KEYS), dice.pick("DoNotSchedule", "ScheduleAnyway")), most=3
    )
    return [
        given(
            selection(),
            maxSkew=dice.pick(1, 1, 1, 2, 3),
            topologyKey=key,
            whenUnsatisfiable=action,
            minDomains=dice.maybe(0.25 * (action == "DoNotSchedule"), dice.randint(1, 5)),
            nodeAffinityPolicy=dice.pick(None, None, "Honor", "Ignore"),
            nodeTaintsPolicy=dice.pick(None, None, "Honor", "Ignore"),
        )
        for key, action in dict.fromkeys(pairs)
    ]


class Rules:
    def __init__(self, dice, node_names, namespaces, typos):
        """`typos` is the share of Gt and Lt whose operand is no integer."""
        self.dice, self.node_names, self.namespaces = dice, node_names, namespaces
        self.typos = typos

    def for_pod(self, labels, strictness):
        """The rule fields of a pod's spec. `strictness` scales how often a rule is a hard one."""
        dice, app = self.dice, labels.get("app")
        affinity = given(
            nodeAffinity=self.node_affinity(0.25 * strictness, 0.3) or None,
            podAffinity=self._pod_affinity(app, 0.12 * strictness) or None,
            podAntiAffinity=self._pod_affinity(app, 0.16 * strictness) or None,
        )
        key = dice.pick("pool", "disk", ZONE)
        return given(
            affinity=affinity or None,
            nodeSelector=dice.maybe(0.1 * strictness, {key: dice.choice(LABEL_VALUES[key][:3])}),
            tolerations=dice.maybe(0.45, dice.several(lambda: random_toleration(dice), most=3)),
            topologySpreadConstraints=dice.maybe(
                0.35, spread_constraints(dice, lambda: self._selection(app, ["matchLabelKeys"]))
            ),
        )

    def node_affinity(self, required_share, preferred_share):
        dice = self.dice
        make_term = self._named_term if dice.chance(0.2) else self._node_term
        preferred = dice.several(
            lambda: {"weight": dice.randint(1, 100), "preference": self._node_term()}, most=3
        )
        return given(
            {
                REQUIRED: dice.maybe(
                    required_share, {"nodeSelectorTerms": dice.several(make_term, most=3)}
                ),
                PREFERRED: dice.maybe(preferred_share, preferred),
            }
        )

    def _node_term(self):
        dice = self.dice
        return given(
            matchExpressions=dice.maybe(0.92, dice.several(self._node_expression)),
            matchFields=dice.maybe(0.1, [self._name_field(dice.pick("In", "NotIn", "NotIn"))]),
        )

    def _named_term(self):
        dice = self.dice
        return given(
            matchFields=[self._name_field("In") for _ in range(dice.pick(1, 1, 1, 2))],
            matchExpressions=dice.maybe(0.2, [self._node_expression()]),
        )

    def _name_field(self, operator):
        name = self.dice.choice([*self.node_names[:12], "node-gone"])
        return {"key": "metadata.name", "operator": operator, "values": [name]}

    def _node_expression(self):
        dice = self.dice
        key = dice.choice(list(LABEL_VALUES))
        operator = dice.pick("In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
        if operator in ("Gt", "Lt"):
            bound = "new" if dice.chance(self.typos) else dice.pick("3", "5", "8")
            return {"key": "generation", "operator": operator, "values": [bound]}
        values = dice.some(LABEL_VALUES[key], most=3) if operator in ("In", "NotIn") else None
        return given(key=key, operator=operator, values=values)

    def _pod_affinity(self, app, required_share):
        dice = self.dice
        required = [self._pod_term(app) for _ in range(dice.pick(1, 1, 1, 2))]
        preferred = dice.several(
            lambda: {"weight": dice.randint(1, 100), "podAffinityTerm": self._pod_term(app)}
        )
        return given(
            {REQUIRED: dice.maybe(required_share, required), PREFERRED: dice.maybe(0.2, preferred)}
        )

    def _pod_term(self, app):
        dice = self.dice
        by_label = dice.pick(
            {},
            {"matchLabels": {"env": dice.pick("prod", "test")}},
            {"matchLabels": {"kubernetes.io/metadata.name": dice.choice(self.namespaces)}},
            {"matchExpressions": [{"key": "env", "operator": "NotIn", "values": ["prod"]}]},
            {"matchExpressions": [{"key": "env", "operator": dice.pick("Exists", "DoesNotExist")}]},
        )
        return given(
            self._selection(app, ["matchLabelKeys", "mismatchLabelKeys"]),
            topologyKey=dice.choice(TOPOLOGY_KEYS),
            namespaces=dice.maybe(0.15, dice.some(self.namespaces)),
            namespaceSelector=dice.maybe(0.2, by_label),
        )

    def _selection(self, app, key_fields):
        dice = self.dice
        if dice.chance(0.03):
            return {}
        keys = dice.pick(["rev"], ["rev"], ["rev", "absent"])
        return given(
            {dice.choice(key_fields): dice.maybe(0.25, keys)},
            labelSelector=random_selector(dice, app),
        )
