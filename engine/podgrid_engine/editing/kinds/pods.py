"""Rules that place a pod in relation to other pods."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from podgrid_engine.admission.validation.names import DNS_LABEL
from podgrid_engine.editing.counting import count_pods
from podgrid_engine.editing.fields import ChoiceField, FormField, Number, Word, WordList
from podgrid_engine.editing.kinds.weighted import STRENGTH, WEIGHT, WeightedKind
from podgrid_engine.editing.rule import Matches, Rule, RuleKind, Strength
from podgrid_engine.editing.selector_fields import LabelSelectorField, lenient, read_selector
from podgrid_engine.editing.vocabulary import Vocabulary
from podgrid_engine.model.labels import short_key
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.podspec import PREFERRED, REQUIRED, PodAffinityTerm
from podgrid_engine.model.workload import Workload
from podgrid_engine.session import Session

_PODS = LabelSelectorField(
    name="pods",
    path=("labelSelector",),
    help="All must hold: a=b, a!=b, a in (b,c), a notin (b,c), a, !a. Any pod: *",
    blank="none",
    labels=lambda words: words.pod_labels,
)
_TOPOLOGY_KEY = Word(
    name="topologyKey",
    path=("topologyKey",),
    help="Nodes with the same value of this label count as one place",
    words=lambda words, _: words.node_labels,
)
_MATCH_KEYS = WordList(
    name="matchLabelKeys",
    path=("matchLabelKeys",),
    help="Count only pods that share this pod's value of these labels",
    blank="none",
    words=lambda words, _: words.own_labels,
)
_NAMESPACES = WordList(
    name="namespaces",
    path=("namespaces",),
    help="Where to look for those pods",
    blank="its own",
    syntax=DNS_LABEL,
    words=lambda words, _: words.namespaces,
)
_NAMESPACE_SELECTOR = LabelSelectorField(
    name="namespaceSelector",
    path=("namespaceSelector",),
    help="Also look in namespaces with these labels. For every namespace: *",
    blank="none",
    labels=lambda words: words.namespace_labels,
)
_MISMATCH_KEYS = replace(
    _MATCH_KEYS,
    name="mismatchLabelKeys",
    path=("mismatchLabelKeys",),
    help="Count only pods that differ from this pod in these labels",
)
_MAX_SKEW = Number(
    name="maxSkew",
    path=("maxSkew",),
    help="How many more pods one place may have than the emptiest",
    low=1,
)
_SPREAD = (
    _PODS,
    _TOPOLOGY_KEY,
    _MAX_SKEW,
    Number(
        name="minDomains",
        path=("minDomains",),
        help="With fewer places than this, the emptiest counts as having no pods",
        blank="1",
        needs=(STRENGTH, Strength.REQUIRED),
        low=1,
    ),
    _MATCH_KEYS,
    ChoiceField(
        name="nodeAffinityPolicy",
        path=("nodeAffinityPolicy",),
        help="Honor counts only the nodes that this pod's node rules allow",
        blank="Honor",
        options=("Honor", "Ignore"),
    ),
    ChoiceField(
        name="nodeTaintsPolicy",
        path=("nodeTaintsPolicy",),
        help="Honor counts only the nodes whose taints this pod tolerates",
        blank="Ignore",
        options=("Honor", "Ignore"),
    ),
)


def _place(term: Any) -> str:
    return short_key(_TOPOLOGY_KEY.read(term)) or "no topologyKey"


def _whom(term: Any) -> str:
    return _PODS.read(term) or "no selector"


class PodAffinityKind(WeightedKind):
    main_field = _PODS.name
    wrapper = "podAffinityTerm"

    def __init__(self, name: str, title: str, api_name: str) -> None:
        self.name = name
        self.title = title
        self.required_home = ("spec", "affinity", api_name, REQUIRED)
        self.preferred_home = ("spec", "affinity", api_name, PREFERRED)

    def fields(self, rule: Rule) -> Sequence[FormField]:
        def within(*fields: FormField) -> list[FormField]:
            return [replace(each, path=self.term_path(rule) + each.path) for each in fields]

        scope = within(_NAMESPACES, _NAMESPACE_SELECTOR, _MATCH_KEYS, _MISMATCH_KEYS)
        return [*within(_PODS, _TOPOLOGY_KEY), WEIGHT, *scope]

    def summary(self, rule: Rule) -> str:
        return _place(self.term(rule))

    def detail(self, rule: Rule) -> str:
        term = self.term(rule)
        scopes = ",".join(filter(None, (_NAMESPACES.read(term), _NAMESPACE_SELECTOR.read(term))))
        return f"{_whom(term)} in {scopes}" if scopes else _whom(term)

    def matches(self, session: Session, rule: Rule) -> Matches | None:
        term = lenient(self.term(rule), PodAffinityTerm)
        if term is None:
            return None
        if term.label_selector is None:
            return Matches(0, "pod")
        namespaces = _namespaces(session, rule.workload, term)
        return count_pods(session, rule, term.label_selector.compile(), namespaces)


def _namespaces(session: Session, workload: Workload, term: PodAffinityTerm) -> frozenset[str]:
    if term.namespace_selector is None:
        return frozenset(term.namespaces or [workload.namespace])
    selector, catalog = term.namespace_selector.compile(), session.cluster.catalog
    known = Vocabulary(session, workload).namespaces
    selected = (name for name in known if selector.matches(catalog.namespace_labels(name)))
    return frozenset([*term.namespaces, *selected])


class SpreadKind(RuleKind):
    name = "spread"
    title = "spread constraint"
    main_field = _PODS.name
    home = ("spec", "topologySpreadConstraints")

    def homes(self, workload: Workload) -> Sequence[FieldPath]:
        return (self.home,)

    def fields(self, rule: Rule) -> Sequence[FormField]:
        return _SPREAD

    def summary(self, rule: Rule) -> str:
        return _place(rule.value)

    def detail(self, rule: Rule) -> str:
        domains = rule.value.get("minDomains")
        return f"minDomains {domains}  {_whom(rule.value)}" if domains else _whom(rule.value)

    def strength(self, rule: Rule) -> Strength:
        soft = rule.value.get("whenUnsatisfiable") == "ScheduleAnyway"
        return Strength.PREFERRED if soft else Strength.REQUIRED

    def flipped(self, rule: Rule) -> Rule:
        if rule.strength is Strength.PREFERRED:
            return replace(rule, value=rule.value | {"whenUnsatisfiable": "DoNotSchedule"})
        # The API server refuses minDomains in a preference.
        kept = {key: value for key, value in rule.value.items() if key != "minDomains"}
        return replace(rule, value=kept | {"whenUnsatisfiable": "ScheduleAnyway"})

    def dial(self, rule: Rule) -> FormField:
        return _MAX_SKEW

    def matches(self, session: Session, rule: Rule) -> Matches:
        selector = read_selector(rule.value.get("labelSelector"))
        if selector is None:
            return Matches(0, "pod")
        namespaces = frozenset([rule.workload.namespace])
        return count_pods(session, rule, selector, namespaces)
