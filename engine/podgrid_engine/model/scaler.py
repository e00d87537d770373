"""A HorizontalPodAutoscaler or a KEDA ScaledObject. Metrics are not read, only the bounds."""

from collections.abc import Sequence

from msgspec import Struct

from podgrid_engine.model.api import Api, decode
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.paths import FieldPath, Json, value_at, with_value
from podgrid_engine.model.refusal import Fault, RefusedError, Violation, invalid
from podgrid_engine.model.wording import field_hint, quoted, similar

AUTOSCALER = ("autoscaling", "HorizontalPodAutoscaler")
SCALED_OBJECT = ("keda.sh", "ScaledObject")
SCALER_KINDS = (AUTOSCALER, SCALED_OBJECT)

_TARGET = ("spec", "scaleTargetRef")
_PAUSED = ("metadata", "annotations", "autoscaling.keda.sh/paused")
_PAUSED_REPLICAS = ("metadata", "annotations", "autoscaling.keda.sh/paused-replicas")
# KEDA takes any other text for true.
_FALSE = ("0", "f", "F", "false", "False", "FALSE")


class Scaler(Struct, frozen=True, kw_only=True):
    document: Document
    target: ObjectKey
    minimum: int
    maximum: int
    minimum_path: FieldPath
    maximum_path: FieldPath
    # Whether a target with no replicas may stay so.
    leaves_zero: bool
    # A paused ScaledObject holds its target at a given count, or else leaves it alone.
    paused_at: int | None = None
    is_off: bool = False

    def with_room_for_minimum(self, body: Json) -> Json:
        """An edited version of its object, with the maximum raised if the minimum has passed it."""
        minimum, maximum = (value_at(body, at) for at in (self.minimum_path, self.maximum_path))
        if type(minimum) is int and maximum in (None, self.maximum) and minimum > self.maximum:
            body = with_value(body, self.maximum_path, minimum)
        return body

    def allowing(self, replicas: int) -> dict[FieldPath, int | str]:
        """What has to change in its object for the target to stay at this count."""
        if self.paused_at is not None:
            return {} if replicas == self.paused_at else {_PAUSED_REPLICAS: str(replicas)}
        if replicas > self.maximum:
            return {self.maximum_path: replicas}
        if replicas >= self.minimum or (not replicas and self.leaves_zero):
            return {}
        return {self.minimum_path: replicas}


class _ScaleTargetRef(Api, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""


class _HorizontalPodAutoscalerSpec(Api, frozen=True):
    min_replicas: int = 1
    max_replicas: int = 0


class _ScaledObjectSpec(Api, frozen=True):
    min_replica_count: int = 0
    max_replica_count: int = 100
    idle_replica_count: int | None = None


def target_of(document: Document) -> ObjectKey | None:
    """Return the key of the object that is scaled, or None if the reference is refused."""
    try:
        return _target(document)
    except RefusedError:
        return None


def read_scaler(document: Document) -> Scaler:
    """Raises RefusedError."""
    scaler = _autoscaler(document) if document.key[:2] == AUTOSCALER else _scaled_object(document)
    if scaler.minimum < 0:
        raise invalid(scaler.minimum_path, f"must not be negative, as {scaler.minimum} is")
    if scaler.maximum < (least := max(scaler.minimum, 1)):
        raise invalid(scaler.maximum_path, f"must be at least {least}, not {scaler.maximum}")
    return scaler


def _target(document: Document) -> ObjectKey:
    written = decode(value_at(document.body, _TARGET, {}), _ScaleTargetRef, _TARGET)
    version, kind, name = written.api_version, written.kind, written.name
    if document.key[:2] == SCALED_OBJECT:
        version, kind = version or "apps/v1", kind or "Deployment"
    if not (kind and name):
        raise _required((*_TARGET, "name" if kind else "kind"))
    return ObjectKey(version.rpartition("/")[0], kind, document.key.namespace, name)


def _autoscaler(document: Document) -> Scaler:
    spec = decode(document.body.get("spec", {}), _HorizontalPodAutoscalerSpec, ("spec",))
    return Scaler(
        document=document,
        target=_target(document),
        minimum=spec.min_replicas,
        maximum=spec.max_replicas,
        minimum_path=("spec", "minReplicas"),
        maximum_path=("spec", "maxReplicas"),
        # Scaling its target to zero is how one switches it off.
        leaves_zero=True,
    )


def _scaled_object(document: Document) -> Scaler:
    spec = decode(document.body.get("spec", {}), _ScaledObjectSpec, ("spec",))
    # KEDA may be newer than podgrid, so only a name like that of a bound is taken for a slip.
    bounds = _ScaledObjectSpec.__struct_encode_fields__
    for name in document.body.get("spec", {}) if _is_manifest(document) else ():
        if name not in bounds and similar(name, bounds):
            raise _unknown(document, ("spec", name), bounds)
    held, paused = (
        decode(value_at(document.body, path, default), str, path)
        for path, default in ((_PAUSED_REPLICAS, ""), (_PAUSED, "false"))
    )
    if held and not (held.isascii() and held.isdecimal() and len(held) < 10):
        raise invalid(_PAUSED_REPLICAS, f"must be a number of replicas, not {quoted(held)}")
    return Scaler(
        document=document,
        target=_target(document),
        minimum=spec.min_replica_count,
        maximum=spec.max_replica_count,
        minimum_path=("spec", "minReplicaCount"),
        maximum_path=("spec", "maxReplicaCount"),
        leaves_zero=0 in (spec.min_replica_count, spec.idle_replica_count),
        paused_at=int(held) if held else None,
        is_off=not held and paused not in _FALSE,
    )


def _is_manifest(document: Document) -> bool:
    """Whether this version of it has yet to meet an API server."""
    return not value_at(document.body, ("metadata", "uid"))


def _unknown(document: Document, path: FieldPath, known: Sequence[str]) -> RefusedError:
    name = str(path[-1])
    nearest = next(((*path[:-1], each) for each in similar(name, known)), None)
    meant = nearest if nearest and value_at(document.body, nearest) is None else None
    message = f"unknown field; {field_hint(name, known)}"
    return RefusedError(Violation(Fault.UNKNOWN_FIELD, path, message, meant))


def _required(path: FieldPath) -> RefusedError:
    return RefusedError(Violation(Fault.REQUIRED, path, "is required"))
