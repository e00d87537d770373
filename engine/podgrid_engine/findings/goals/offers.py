"""What can be added to a workload: presets, then each kind of rule that it has a field for."""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.editing import kinds
from podgrid_engine.editing.listing import rules_at
from podgrid_engine.editing.one_key import accepted, is_empty, take_preset
from podgrid_engine.editing.presets import apart_rule, near_rule, selector_for, spread_rule
from podgrid_engine.editing.rule import Rule, RuleKind
from podgrid_engine.editing.selector_fields import lenient
from podgrid_engine.editing.vocabulary import Vocabulary
from podgrid_engine.editing.writing import counterpart
from podgrid_engine.findings.checks.volumes_pin_pods import HOW_TO_MOVE, zonal_claim
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.domains import domain_names, reachable_domains
from podgrid_engine.findings.fixes.pacing import gets_stuck, with_pace
from podgrid_engine.model.edits import Edit
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.paths import FieldPath, Json
from podgrid_engine.model.pod import PodState
from podgrid_engine.model.podspec import Toleration, tolerated
from podgrid_engine.model.workload import Workload
from podgrid_engine.session import Session
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.text import listed
from podgrid_engine.whatif.proof import Aim, Suggestion, Trial, prove, stuck

# A rule is tried before it is added, and a rollout's cost grows with its size squared.
_MOST_REPLICAS_TRIED = 200


class Step(Enum):
    """What follows the choice of an offer."""

    ADD = auto()
    PICK_WORKLOAD = auto()
    FILL_IN = auto()
    # Nothing is added. The user is told the offer's advice.
    ADVISE = auto()


class RuleOffer(Struct, frozen=True):
    title: str
    detail: str
    step: Step
    # Takes the workload that was picked, or else the one being edited. A rule that comes back
    # with a slot exists already.
    build: Callable[[Workload], Rule]
    # It has not been tried, and only holds the place of the offer that will come first.
    provisional: bool = False
    advice: str = ""


def offers_for(session: Session, workload: Workload, *, rehearse: bool = True) -> list[RuleOffer]:
    """Unless it may rehearse a rollout, the first offer can be provisional."""
    return [*_presets(session, workload, rehearse), *_blanks(session, workload)]


def anti_affinity_offer(session: Session, workload: Workload) -> RuleOffer | None:
    """The nearest thing to a spread, for a chart that has no value for one."""
    if workload.per_node or not workload.locate(kinds.APART.required_home):
        return None
    key = _widest_key(session, workload)
    # A required one would leave Pending every replica beyond the first in a zone.
    return RuleOffer(
        f"Prefer different {'nodes' if key == HOSTNAME else 'zones'}",
        "an anti-affinity in place of a spread",
        Step.ADD,
        lambda own: _unless_present(session, apart_rule(session, own, None, key, required=False)),
    )


def neighbours_of(session: Session, workload: Workload) -> list[Workload]:
    """The workloads to keep near or away from, those of its own namespace first."""
    others = (each for each in session.cluster.workloads.values() if each.id != workload.id)
    return sorted(others, key=lambda w: (w.namespace != workload.namespace, w.namespace, w.title))


def preset_edit(session: Session, rule: Rule) -> Edit:
    """The edit for a preset's rule, with a pace at which it can be rolled out."""
    edit = take_preset(session, rule)
    if is_empty(edit) or not _is_worth_trying(rule.workload):
        return edit
    return with_pace(session, rule.workload.id, Suggestion(edit.title, (edit,))).edit


def _is_worth_trying(workload: Workload) -> bool:
    return (workload.controller.replicas or 0) <= _MOST_REPLICAS_TRIED


def _unless_present(session: Session, rule: Rule) -> Rule:
    present = counterpart(session, rule)
    return present if present and is_empty(take_preset(session, rule)) else rule


class _NoMoreCrowded(Aim):
    """A new spread puts no more pods in one zone or node, and none of its rollouts sticks."""

    def __init__(self, session: Session, workload: Workload, key: str) -> None:
        super().__init__(session)
        self._workload, self._key = workload, key

    def is_met(self, trial: Trial) -> bool:
        more_placed = stuck(trial.after).total() < stuck(trial.before).total()
        return more_placed or self.most_in_one(trial.after) <= self.most_in_one(trial.before)

    def is_harmed(self, trial: Trial) -> bool:
        return gets_stuck(trial.before, trial.after, self._workload.id)

    def most_in_one(self, session: Session) -> int:
        return max(session.placement.domains(self._workload.id, self._key).values(), default=0)


def _spreads(session: Session, workload: Workload, rehearse: bool) -> list[RuleOffer]:
    """A required spread. If that would do harm, a preferred one or advice comes before it."""
    key = _widest_key(session, workload)
    places = "nodes" if key == HOSTNAME else "zones"

    def build(own: Workload, required: bool = True) -> Rule:
        return _unless_present(session, spread_rule(session, own, key, required=required))

    def tried(offer: RuleOffer) -> Trial | None:
        """InputError if the rule cannot be written as it is, which its form will show."""
        accepted(session, edit := preset_edit(session, offer.build(workload)))
        return prove(Suggestion(offer.title, (edit,)), aim)

    aim = _NoMoreCrowded(session, workload, key)
    title, detail = f"Spread over {places}", f"required; {places} differ by one pod at most"
    hard = RuleOffer(title, detail, Step.ADD, build)
    if _is_worth_trying(workload) and not rehearse:
        return [replace(hard, detail="trying its rollout…", provisional=True)]
    try:
        if not _is_worth_trying(workload) or tried(hard):
            return [hard]
    except InputError:
        return [hard]
    hard = replace(hard, detail="required; but some pods could not follow it here")
    soft = RuleOffer(
        f"Prefer to spread over {places}",
        "gives way where a pod cannot move",
        Step.ADD,
        partial(build, required=False),
    )
    try:
        trial = tried(soft)
    except InputError:
        return [soft, hard]
    futile = trial and aim.most_in_one(trial.after) == aim.most_in_one(session)
    if futile and (advice := _advice(session, workload, key, build)):
        return [advice, replace(soft, detail="would not even the pods out"), hard]
    if trial:
        return [soft, hard]
    # Where any rollout does harm, the user sees that in a form's preview before it is done.
    return [
        RuleOffer(
            title,
            hard.detail,
            Step.FILL_IN,
            lambda own: counterpart(session, build(own)) or build(own),
        )
    ]


def _advice(
    session: Session, workload: Workload, key: str, build: Callable[[Workload], Rule]
) -> RuleOffer | None:
    """Why running pods that are uneven stay so under any spread, and what would help."""
    with CheckContext(session, [workload.id]) as context:
        sample, pods = context.sample(workload), session.placement.placed(workload.id)
        if sample is None or not any(pod.state is PodState.RUNNING for pod in pods):
            return None
        counts = session.placement.domains(workload.id, key)
        usable = domain_names(context.nodes, key, reachable_domains(context, sample, key))
        most = max(counts.values(), default=0)
        sparse = [name for name in usable if counts[name] < most - 1]
        held = [
            pod for pod in pods if (pin := zonal_claim(context, pod)) and counts.get(pin[1]) == most
        ]
    if not sparse:
        return None
    if len(held) >= most:
        names = listed(pod.name for pod in held)
        detail, advice = "their volumes hold them", f"Volumes hold {names} in place. {HOW_TO_MOVE}."
    else:
        detail = f"they do not reach {listed(sparse)}"
        advice = f"No spread moves a pod to {listed(sparse)}. Make room for one there first."
    return RuleOffer("No rule can move these pods", detail, Step.ADVISE, build, advice=advice)


def _widest_key(session: Session, workload: Workload) -> str:
    """The label of zones, unless the pods can reach just one zone, or nodes that are in none."""
    key = session.placement.zone_key
    with CheckContext(session, [workload.id]) as context:
        pod = context.sample(workload)
        if pod is None:
            return key
        zones = {*domain_names(context.nodes, key, reachable_domains(context, pod, key))}
        if context.placement.pools:
            zones |= context.placement.reachable(pod, key)
        reach = context.reach(pod)
        unlabelled = (reach & ~context.nodes.topology(key).present).any()
        return HOSTNAME if unlabelled or (len(zones) < 2 and reach.any()) else key


def _presets(session: Session, workload: Workload, rehearse: bool) -> Iterator[RuleOffer]:
    unless_present = partial(_unless_present, session)
    # A DaemonSet has one pod on each node as it is, and a spread could only keep some off.
    if workload.locate(kinds.SPREAD.home) and not workload.per_node:
        yield from _spreads(session, workload, rehearse)
    if workload.locate(kinds.APART.required_home):
        if not workload.per_node:
            yield RuleOffer(
                "One per node",
                "required; no two of its pods share a node",
                Step.ADD,
                lambda own: unless_present(apart_rule(session, own)),
            )
        yield RuleOffer(
            "Keep away from…",
            "never on a node with another workload",
            Step.PICK_WORKLOAD,
            lambda other: unless_present(apart_rule(session, workload, other)),
        )
    if workload.locate(kinds.NEAR.required_home):
        yield RuleOffer(
            "Keep near…",
            "only on a node with another workload",
            Step.PICK_WORKLOAD,
            lambda other: unless_present(near_rule(session, workload, other)),
        )


def _blanks(session: Session, workload: Workload) -> Iterator[RuleOffer]:
    def offer(kind: RuleKind, home: FieldPath, detail: str) -> RuleOffer:
        def build(_: Workload) -> Rule:
            written = [] if kind.listed else rules_at(session, kind, workload, home)
            blank = Rule(kind, workload, home, _first_value(session, kind, workload))
            return next((rule for rule in written if rule.on and not rule.read_only), blank)

        return RuleOffer(kind.title.capitalize(), detail, Step.FILL_IN, build)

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


def _first_value(session: Session, kind: RuleKind, workload: Workload) -> Json | None:
    """The likeliest rule of its kind, for the user to change."""
    if kind is kinds.TOLERATION:
        return _first_toleration(session, workload)
    if kind not in (kinds.NEAR, kinds.APART, kinds.SPREAD):
        return {} if kind.listed else None
    try:
        if kind is kinds.SPREAD:
            return _first_spread(session, workload)
        # Near its own pods would mean all on one node.
        others = (w for w in neighbours_of(session, workload) if w.namespace == workload.namespace)
        target = next(others, None) if kind is kinds.NEAR else workload
        pods = {"labelSelector": selector_for(session, workload, target)} if target else {}
    except InputError:
        pods = {}
    if kind is kinds.SPREAD:
        zone_key = session.placement.zone_key
        return {"maxSkew": 1, "topologyKey": zone_key, "whenUnsatisfiable": "DoNotSchedule"}
    # It has no matchLabelKeys, which would void it as soon as the user selects other pods.
    return pods | {"topologyKey": HOSTNAME}


def _first_spread(session: Session, workload: Workload) -> Json:
    """Over zones. Beside that, over nodes, as a preference so that a full node blocks no pod."""
    key = _widest_key(session, workload)
    present = rules_at(session, kinds.SPREAD, workload, kinds.SPREAD.home)
    second = any(rule.value.get("topologyKey") == key for rule in present)
    value: Json = spread_rule(
        session, workload, HOSTNAME if second else key, required=not second
    ).value
    return value


def _first_toleration(session: Session, workload: Workload) -> Json:
    (home,) = kinds.TOLERATION.homes(workload)
    present = lenient(kinds.TOLERATION.effective(workload, home), tuple[Toleration, ...]) or ()
    for taint in Vocabulary(session, workload).taints:
        if not tolerated(taint, present):
            return taint.toleration
    return {}
