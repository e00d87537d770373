"""What can be added to a workload: presets, then each kind of rule that it has a field for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from podgrid.engine.errors import InputError
from podgrid.engine.model.labels import HOSTNAME, ZONE
from podgrid.engine.model.paths import FieldPath, Json
from podgrid.engine.model.podspec import Toleration, tolerated
from podgrid.engine.model.workload import Workload
from podgrid.engine.rules import kinds
from podgrid.engine.rules.listing import rules_at
from podgrid.engine.rules.presets import apart_rule, near_rule, own_selector, spread_rule
from podgrid.engine.rules.rule import Kind, Rule
from podgrid.engine.rules.selector_fields import lenient, write_selector
from podgrid.engine.rules.vocabulary import Vocabulary
from podgrid.engine.session import Session

# What makes two affinity terms the same.
_TERM = ("topologyKey", "labelSelector", "namespaces")


class Step(Enum):
    """What follows the choice of an offer."""

    ADD = auto()
    PICK_WORKLOAD = auto()
    FILL_IN = auto()


@dataclass(frozen=True)
class Offer:
    title: str
    detail: str
    step: Step
    # Takes the workload that was picked, or else the one being edited. A rule that comes back
    # with a slot exists already.
    build: Callable[[Workload], Rule]


def offers_for(session: Session, workload: Workload) -> list[Offer]:
    return [*_presets(session, workload), *_blanks(session, workload)]


def neighbours_of(session: Session, workload: Workload) -> list[Workload]:
    """The workloads to keep near or away from, those of its own namespace first."""
    others = (each for each in session.cluster.workloads.values() if each.id != workload.id)
    return sorted(others, key=lambda w: (w.namespace != workload.namespace, w.namespace, w.title))


def _presets(session: Session, workload: Workload) -> Iterator[Offer]:
    def unless_present(rule: Rule, *names: str) -> Rule:
        wanted = [*map(rule.value.get, names)]
        present = (
            each
            for each in rules_at(session, rule.kind, workload, rule.home)
            if each.on and not each.read_only and [*map(each.value.get, names)] == wanted
        )
        return next(present, rule)

    if workload.locate(kinds.SPREAD.home):
        yield Offer(
            "Spread over zones",
            "required; zones differ by one pod at most",
            Step.ADD,
            lambda own: unless_present(
                spread_rule(session, own), "topologyKey", "whenUnsatisfiable"
            ),
        )
    if workload.locate(kinds.APART.required_home):
        yield Offer(
            "One per node",
            "required; no two of its pods share a node",
            Step.ADD,
            lambda own: unless_present(apart_rule(session, own), "topologyKey", "labelSelector"),
        )
        yield Offer(
            "Keep away from…",
            "never on a node with another workload",
            Step.PICK_WORKLOAD,
            lambda other: unless_present(apart_rule(session, workload, other), *_TERM),
        )
    if workload.locate(kinds.NEAR.required_home):
        yield Offer(
            "Keep near…",
            "only on a node with another workload",
            Step.PICK_WORKLOAD,
            lambda other: unless_present(near_rule(session, workload, other), *_TERM),
        )


def _blanks(session: Session, workload: Workload) -> Iterator[Offer]:
    def offer(kind: Kind, home: FieldPath, detail: str) -> Offer:
        def build(_: Workload) -> Rule:
            written = [] if kind.listed else rules_at(session, kind, workload, home)
            blank = Rule(kind, workload, home, _first_value(session, kind, workload))
            return next((rule for rule in written if rule.on and not rule.read_only), blank)

        return Offer(kind.title.capitalize(), detail, Step.FILL_IN, build)

    terms = rules_at(session, kinds.NODE_AFFINITY, workload, kinds.NODE_AFFINITY.required_home)
    has_terms = any(term.on and not term.read_only for term in terms)
    for kind, detail in (
        (kinds.NODE_SELECTOR, "only nodes with these labels"),
        (kinds.NODE_AFFINITY, "or these other nodes" if has_terms else "require or prefer nodes"),
        (kinds.NEAR, "near the pods that you select"),
        (kinds.APART, "away from the pods that you select"),
        (kinds.SPREAD, "evenly over any node label"),
        (kinds.TOLERATION, "allow tainted nodes"),
        (kinds.PRIORITY, "go first, and evict lesser pods"),
        (kinds.STRATEGY, "how pods are replaced"),
    ):
        for home in kind.homes(workload)[:1]:
            if kind.locate(workload, home):
                yield offer(kind, home, detail)
    for home in kinds.REQUESTS.homes(workload):
        if workload.locate(home):
            owner = kinds.REQUESTS.owner(workload, home)
            yield offer(kinds.REQUESTS, home, f"cpu and memory of {owner}")


def _first_value(session: Session, kind: Kind, workload: Workload) -> Json | None:
    """The likeliest rule of its kind, for the user to change."""
    if kind is kinds.TOLERATION:
        return _first_toleration(session, workload)
    if kind not in (kinds.NEAR, kinds.APART, kinds.SPREAD):
        return {} if kind.listed else None
    try:
        pods = {"labelSelector": write_selector(own_selector(session, workload))}
    except InputError:
        pods = {}
    if kind is not kinds.SPREAD:
        return pods | {"topologyKey": HOSTNAME}
    present = rules_at(session, kind, workload, kinds.SPREAD.home)
    key = HOSTNAME if any(rule.value.get("topologyKey") == ZONE for rule in present) else ZONE
    return {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"} | pods


def _first_toleration(session: Session, workload: Workload) -> Json:
    (home,) = kinds.TOLERATION.homes(workload)
    present = lenient(kinds.TOLERATION.effective(workload, home), tuple[Toleration, ...]) or ()
    for taint in Vocabulary(session, workload).taints:
        if not tolerated(taint, present):
            return taint.toleration
    return {}
