"""What Karpenter takes a pod to need, and which pods it passes over."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.autoscaling.karpenter.value_sets import (
    CURRENT_KEYS,
    LabelSets,
    label_sets,
    narrowed,
    suits,
)
from podgrid_engine.cluster.pools.node_pools import POOL_LABEL
from podgrid_engine.cluster.pools.pool import CAPACITY_TYPE
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.node import Taint
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.podspec import Toleration, tolerated
from podgrid_engine.model.selectors import Requirement, Selector
from podgrid_engine.model.shape import AffinityTerm, PodShape, Spread
from podgrid_engine.model.storage import Claim
from podgrid_engine.scheduler.storage import Storage

SOFT_TAINTS = Toleration(operator="Exists", effect="PreferNoSchedule")
_CAPACITY_TYPES = frozenset({"spot", "on-demand", "reserved"})


class PodNeeds(Struct, frozen=True, eq=False):
    """The rules of one attempt at a pod. Every one of them is hard, even a preference."""

    # The node selector with each required term that is left. Only the first is tried.
    alternatives: Sequence[Selector]
    # The first alternative, and that with the heaviest node preference that is left.
    required: LabelSets
    labels: LabelSets
    terms: Sequence[AffinityTerm]
    spreads: Sequence[Spread]
    tolerations: tuple[Toleration, ...]


def tolerates(tolerations: Sequence[Toleration], taints: Sequence[Taint]) -> bool:
    """To Karpenter, a PreferNoSchedule taint is as hard as any other."""
    return all(tolerated(taint, tolerations) for taint in taints)


def node_alternatives(shape: PodShape) -> list[Selector]:
    """An empty term matches every node here, though it matches none for the scheduler."""
    terms = [Selector(term.match_expressions) for term in shape.node_terms] or [Selector()]
    return [shape.node_selector & term for term in terms]


def _preferences(shape: PodShape) -> list[LabelSets]:
    ranked = sorted(shape.node_preferences, key=lambda each: -each.weight)
    return [label_sets(each.preference.match_expressions) for each in ranked]


def relaxing_needs(shape: PodShape, preferences: bool, soft_taints: bool) -> Iterator[PodNeeds]:
    """Karpenter starts with every preference as a requirement, and gives up one at a time.

    It tolerates PreferNoSchedule taints last, and only if a pool has one (`soft_taints`).
    """
    liked: list[LabelSets] = [*(_preferences(shape) if preferences else ()), {}]
    terms = [each for each in shape.terms if preferences or each.required]
    spreads = [each for each in shape.spreads if preferences or each.required]
    alternatives = node_alternatives(shape)
    for start, alternative in enumerate(alternatives):
        required = label_sets(alternative.requirements)
        labels, tolerations = narrowed(required, liked[0]), shape.spec.tolerations
        needs = PodNeeds(alternatives[start:], required, labels, terms, spreads, tolerations)
        yield needs
    soft = (term for term in terms if not term.required)
    for term in sorted(soft, key=lambda term: (term.anti, -(term.weight or 0))):
        needs = replace(needs, terms=[each for each in needs.terms if each is not term])
        yield needs
    for preference in liked[1:]:
        needs = replace(needs, labels=narrowed(needs.required, preference))
        yield needs
    while soft_spreads := [at for at, each in enumerate(spreads) if not each.required]:
        # The last spread takes the place of the one that goes, which decides what goes next.
        spreads = [*spreads]
        spreads[soft_spreads[0]] = spreads[-1]
        needs = replace(needs, spreads=(spreads := spreads[:-1]))
        yield needs
    if soft_taints and SOFT_TAINTS not in needs.tolerations:
        yield replace(needs, tolerations=(*needs.tolerations, SOFT_TAINTS))


def shuns_karpenter(shape: PodShape) -> bool:
    """Whether it asks for a node that no NodePool made, as Karpenter's own pods do."""
    required = label_sets(node_alternatives(shape)[0].requirements)
    first = narrowed(required, next(iter(_preferences(shape)), {}))
    return POOL_LABEL in first and not first[POOL_LABEL]


def unsupported(shape: PodShape, is_restricted: Callable[[str], bool]) -> str:
    """What makes Karpenter pass over such pods, if anything. It follows "pods with"."""
    if any(term.match_fields for term in shape.node_terms):
        return "matchFields"
    for rule in (one for each in node_alternatives(shape) for one in each.requirements):
        if rule.key == HOSTNAME:
            return f"a node rule on {HOSTNAME}"
        if is_restricted(CURRENT_KEYS.get(rule.key, rule.key)):
            return f"a node rule on {rule.key}, which is not one of its labels"
        if _is_invalid(rule):
            return f"the invalid node rule {rule}"
    return ""


def _is_invalid(rule: Requirement) -> bool:
    if rule.operator in ("Gt", "Lt"):
        return not rule.well_formed or int(rule.values[0]) < 0
    is_choice = (rule.key, rule.operator) == (CAPACITY_TYPE, "In")
    return is_choice and _CAPACITY_TYPES.isdisjoint(rule.values)


def volume_alternatives(pod: Pod, storage: Storage) -> list[LabelSets]:
    """The places in which the pod could use all its claims. Empty if a claim is of no use."""
    ways: list[LabelSets] = [{}]
    for use in pod.claims:
        claim = storage.claims.get((pod.namespace, use.name))
        if claim is None or (places := _places(claim, storage)) is None:
            return []
        pairs = [(way, place) for way in ways for place in places or [{}]]
        # If no two agree, Karpenter goes on with the contradictions.
        agreeing = [pair for pair in pairs if suits(*pair, is_open=bool)]
        ways = [narrowed(*pair) for pair in agreeing or pairs]
    return ways


def _places(claim: Claim, storage: Storage) -> list[LabelSets] | None:
    """Karpenter looks neither for free volumes nor at the hostname of a local one."""
    volume = storage.volumes.get(claim.volume_name) if claim.bound else None
    storage_class = storage.class_of(claim) if storage.is_delayed(claim) else None
    if claim.lost or claim.terminating:
        return None
    if volume:
        reach, is_local = volume.node_affinity, not (volume.driver or volume.in_tree_disk)
    elif storage_class:
        reach, is_local = storage_class.allowed_topologies, False
    else:
        return None
    return [
        label_sets(e for e in term.match_expressions if not (is_local and e.key == HOSTNAME))
        for term in (reach.node_selector_terms if reach else ())
        if term.match_expressions
    ]
