"""What a pod's annotations ask of Admiralty, and the proxy and the candidate that it makes."""

import re
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.admission.pod import admit
from podgrid_engine.admission.validation import validate_pod_fields
from podgrid_engine.formats.yaml_text import parse_yaml
from podgrid_engine.model.api import decode
from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.labels import Labels
from podgrid_engine.model.paths import FieldPath, Json, value_at
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.podspec import Affinity, PodSpec, Toleration
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.shape import PodShape, build_shape, merged_label_keys
from podgrid_engine.model.version import NEWEST
from podgrid_engine.model.workload import Workload
from podgrid_engine.support.errors import InputError

GROUP = "multicluster.admiralty.io"
PREFIX = f"{GROUP}/"
ELECT = f"{PREFIX}elect"
FROM_SPEC = f"{PREFIX}use-constraints-from-spec-for-proxy-pod-scheduling"
PROXY_CONSTRAINTS = f"{PREFIX}proxy-pod-scheduling-constraints"
NO_RESERVATION = f"{PREFIX}no-reservation"
KEPT_LABELS = f"{PREFIX}no-prefix-label-regexp"
ANNOTATIONS: FieldPath = ("metadata", "annotations")

# Both a label and a taint of every virtual node.
PROVIDER, ADMIRALTY = "virtual-kubelet.io/provider", "admiralty"
PROXY_SCHEDULER = "admiralty-proxy"
# The fields of a pod spec that can act at either level.
CONSTRAINTS = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints")

# Go has no lookarounds, atomic groups or backreferences, and spells two things differently.
_ESCAPE_OR_GROUP = re.compile(r"(?P<lacking>\(\?(?:<?[=!]|>|P=)|\\[1-9Z])|\\.|\(\?<")
_IN_PYTHON = {r"\z": r"\Z", "(?<": "(?P<"}

_PROXY_TOLERATIONS = (
    Toleration(PROVIDER, value=ADMIRALTY),
    Toleration("node.kubernetes.io/network-unavailable", "Exists"),
)


class Election(Struct, frozen=True, eq=False):
    # Whether the candidate loses the pod's constraints.
    from_spec: bool
    reserves: bool
    # The proxy's own constraints, if an annotation gives any.
    written: PodSpec | None = None
    kept_labels: re.Pattern[str] | None = None
    # Why the webhook refuses the pod, and why no candidate can be made of it.
    refusal: str = ""
    fault: str = ""

    @property
    def lifts_spec(self) -> bool:
        """Whether the proxy takes the pod's own constraints."""
        return self.from_spec and self.written is None

    def delegate_labels(self, labels: Labels) -> Labels:
        kept = self.kept_labels
        return {
            key if kept and kept.search(f"{key}={value}") else renamed(key): value
            for key, value in labels.items()
        }


def go_pattern(text: str) -> re.Pattern[str]:
    """Compile an expression as Go would. It raises re.error for what only Python accepts."""
    for found in _ESCAPE_OR_GROUP.finditer(text):
        if found["lacking"]:
            raise re.error(f"Go has no {found[0]}")
    return re.compile(_ESCAPE_OR_GROUP.sub(lambda found: _IN_PYTHON.get(found[0], found[0]), text))


def renamed(key: str) -> str:
    return PREFIX + key.rpartition("/")[2]


def annotations_of(workload: Workload) -> Labels:
    annotations: Labels = value_at(workload.template, ANNOTATIONS, {})
    return annotations


def read_election(annotations: Labels) -> Election | None:
    """Read what a pod asks of Admiralty, or return None if it does not ask for it."""
    if ELECT not in annotations:
        return None
    return _election(
        FROM_SPEC in annotations,
        NO_RESERVATION not in annotations,
        annotations.get(PROXY_CONSTRAINTS),
        annotations.get(KEPT_LABELS, ""),
    )


def parse_constraints(text: str) -> Json:
    """Parse the pod spec in the annotation. It raises InputError unless that is a mapping."""
    written = next(iter(parse_yaml(text)), None) or {}
    if not isinstance(written, dict):
        raise InputError(f"expected a mapping with any of {', '.join(CONSTRAINTS)}")
    return written


@lru_cache(maxsize=1024)
def _election(from_spec: bool, reserves: bool, constraints: str | None, kept: str) -> Election:
    written, pattern, refusal, fault = None, None, "", ""
    if constraints is not None:
        try:
            spec = parse_constraints(constraints)
            refusal = "; ".join(map(str, validate_pod_fields(spec, NEWEST)))
            written = None if refusal else decode(spec, PodSpec)
        except InputError as error:
            refusal = str(error)
    try:
        pattern = go_pattern(kept) if kept else None
    except re.error as error:
        fault = f"{KEPT_LABELS} is not a regular expression: {error}"
    return Election(from_spec, reserves, written, pattern, refusal, fault)


def proxy_of(pod: Pod, election: Election, catalog: Catalog, node: str | None = None) -> Pod:
    """The pod that picks a cluster. Its volumes are left to the candidate."""
    keys = _label_keys(pod.labels, election.written or pod.shape.spec)
    shape = _proxy_shape(pod.shape, election, pod.namespace, keys, catalog)
    status = replace(pod.status, nominated_node="")
    return replace(pod, shape=shape, node=node, claims=(), disks=(), status=status)


def candidate_of(pod: Pod, election: Election, catalog: Catalog | None) -> Pod:
    """The pod that picks a node. Given the target's catalog, it may raise RefusedError."""
    labels = election.delegate_labels(pod.labels)
    keys = _label_keys(labels, pod.shape.spec)
    shape = _candidate_shape(pod.shape, election, pod.namespace, keys, catalog)
    kept = {key: text for key, text in pod.annotations.items() if not key.startswith(PREFIX)}
    return replace(pod, labels=labels, shape=shape, annotations=kept, owner_selector=Selector())


def _label_keys(labels: Labels, spec: PodSpec) -> tuple[tuple[str, str], ...]:
    return tuple((key, labels[key]) for key in merged_label_keys(spec) if key in labels)


def _constraints_of(spec: PodSpec | None) -> dict[str, Any]:
    return {
        "node_selector": spec.node_selector if spec else {},
        "affinity": spec.affinity if spec else Affinity(),
        "tolerations": spec.tolerations if spec else (),
        "topology_spread_constraints": spec.topology_spread_constraints if spec else (),
    }


@lru_cache(maxsize=4096)
def _proxy_shape(
    shape: PodShape,
    election: Election,
    namespace: str,
    labels: tuple[tuple[str, str], ...],
    catalog: Catalog,
) -> PodShape:
    given = shape.spec if election.lifts_spec else election.written
    spec = replace(shape.spec, **_constraints_of(given))
    spec = replace(
        spec,
        node_selector={PROVIDER: ADMIRALTY, **spec.node_selector},
        tolerations=_PROXY_TOLERATIONS + spec.tolerations,
        scheduler_name="",
    )
    return build_shape(spec, namespace, dict(labels), catalog.version)


@lru_cache(maxsize=4096)
def _candidate_shape(
    shape: PodShape,
    election: Election,
    namespace: str,
    labels: tuple[tuple[str, str], ...],
    catalog: Catalog | None,
) -> PodShape:
    spec = replace(shape.spec, **_constraints_of(None)) if election.from_spec else shape.spec
    if election.reserves:
        spec = replace(spec, scheduler_name="")
    if catalog:
        spec = admit(replace(spec, priority=None), namespace, catalog)
    return build_shape(spec, namespace, dict(labels), catalog.version if catalog else NEWEST)
