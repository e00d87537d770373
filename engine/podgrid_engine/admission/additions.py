"""The admission plugins that add to a new pod what its namespace or its provider asks for.

They are PodNodeSelector, PodTolerationRestriction, ExtendedResourceToleration and OpenShift's own
node selectors. Kubernetes has them off by default, but a namespace's annotation is of no use
without its plugin, so it is taken to be in force.
"""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from podgrid_engine.admission.validation.names import LABEL_KEY, LABEL_VALUE
from podgrid_engine.admission.validation.resources import is_extended
from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.podspec import DEFAULT_SCHEDULER, PodSpec, Toleration
from podgrid_engine.model.quantity import Quantity, parse_quantity
from podgrid_engine.model.refusal import forbidden
from podgrid_engine.model.wording import quoted

_NODE_SELECTOR = "scheduler.alpha.kubernetes.io/node-selector"
_PROJECT_NODE_SELECTOR = "openshift.io/node-selector"
_DEFAULT_TOLERATIONS = "scheduler.alpha.kubernetes.io/defaultTolerations"
_ALLOWED_TOLERATIONS = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"
_MEMORY_PRESSURE = Toleration("node.kubernetes.io/memory-pressure", "Exists", "", "NoSchedule")


def selector_annotation(namespace: str, catalog: Catalog) -> str | None:
    """The one that holds the namespace's node selector. OpenShift's yields to Kubernetes' own."""
    annotations = catalog.namespace_annotations.get(namespace, {})
    return next(
        (key for key in (_NODE_SELECTOR, _PROJECT_NODE_SELECTOR) if key in annotations), None
    )


def namespace_selector(namespace: str, catalog: Catalog) -> dict[str, str]:
    """Empty if it cannot be read, since its pods are then refused."""
    return _pairs(_selector_text(namespace, catalog)) or {}


def _selector_text(namespace: str, catalog: Catalog) -> str:
    key = selector_annotation(namespace, catalog)
    return catalog.namespace_annotations[namespace][key] if key else catalog.default_node_selector


def _pairs(text: str) -> dict[str, str] | None:
    """None unless it is written as `key=value` pairs with commas between them."""
    pairs = {}
    for each in text.split(",") if text.strip() else ():
        key, equals, value = (part.strip() for part in each.partition("="))
        if not (equals and LABEL_KEY.allows(key) and LABEL_VALUE.allows(value)):
            return None
        pairs[key] = value
    return pairs


def with_namespace_rules(spec: PodSpec, namespace: str, catalog: Catalog) -> PodSpec:
    """This comes last, since the whitelist also judges the tolerations that admission adds."""
    source = f"the node-selector annotation of namespace {namespace}"
    if not selector_annotation(namespace, catalog):
        source = "the cluster's defaultNodeSelector"
    if (added := _pairs(text := _selector_text(namespace, catalog))) is None:
        raise forbidden((), f"{source} must be key=value pairs, not {quoted(text)}")
    for key, value in added.items():
        if spec.node_selector.get(key, value) != value:
            raise forbidden(("spec", "nodeSelector", key), f"{source} demands {value}")
    if added:
        spec = replace(spec, node_selector={**spec.node_selector, **added})
    defaults = _tolerations(_DEFAULT_TOLERATIONS, namespace, catalog)
    allowed = _tolerations(_ALLOWED_TOLERATIONS, namespace, catalog)
    if not (defaults or allowed or catalog.platform.applies_namespace_rules):
        return spec
    spec = _tolerating(spec, [*defaults, *([] if _is_best_effort(spec) else [_MEMORY_PRESSURE])])
    for each in spec.tolerations if allowed else ():
        if not any(_covers(wider, each) for wider in allowed):
            reason = f"the tolerationsWhitelist of namespace {namespace} lacks {each.key or '*'}"
            raise forbidden(("spec", "tolerations"), reason)
    return spec


def with_provider_rules(spec: PodSpec, catalog: Catalog) -> PodSpec:
    platform = catalog.platform
    if platform.imposed_scheduler and spec.scheduler_name in ("", DEFAULT_SCHEDULER):
        spec = replace(spec, scheduler_name=platform.imposed_scheduler)
    if not platform.tolerates_extended_resources:
        return spec
    names = sorted(filter(is_extended, {name for name, _ in _amounts(spec)}))
    return _tolerating(spec, [Toleration(name, "Exists", "", "NoSchedule") for name in names])


def _tolerations(annotation: str, namespace: str, catalog: Catalog) -> list[Toleration]:
    text = catalog.namespace_annotations.get(namespace, {}).get(annotation)
    try:
        return (text and msgspec.json.decode(text, type=list[Toleration] | None)) or []
    except msgspec.DecodeError:
        reason = (
            f"the annotation {annotation} of namespace {namespace} is no JSON list of tolerations"
        )
        raise forbidden((), reason) from None


def _tolerating(spec: PodSpec, more: list[Toleration]) -> PodSpec:
    """New ones go last, so that the list's indexes remain those of the template."""
    new = tuple(each for each in more if not any(_covers(own, each) for own in spec.tolerations))
    return replace(spec, tolerations=spec.tolerations + new) if new else spec


def _covers(wider: Toleration, other: Toleration) -> bool:
    if wider == other:
        return True
    exists, seconds = wider.operator == "Exists", wider.toleration_seconds
    if wider.key != other.key and (wider.key or not exists):
        return False
    if wider.effect not in ("", other.effect):
        return False
    if wider.effect == "NoExecute" and seconds is not None:
        longest = other.toleration_seconds
        if longest is None or longest > seconds:
            return False
    return exists or (other.operator == "Equal" and other.value == wider.value)


def _amounts(spec: PodSpec) -> Iterator[tuple[str, Quantity]]:
    """Each resource in any request or limit, with its amount."""
    containers = spec.containers + spec.init_containers
    for each in (spec.resources, *(container.resources for container in containers)):
        yield from each.requests.items()
        yield from each.limits.items()


def _is_best_effort(spec: PodSpec) -> bool:
    amounts = (amount for name, amount in _amounts(spec) if name in ("cpu", "memory"))
    return not any(parse_quantity(each) > 0 for each in amounts)
