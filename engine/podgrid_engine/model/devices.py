"""The objects of dynamic resource allocation, in the shape of `resource.k8s.io/v1`."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

from msgspec import Struct

from podgrid_engine.model.api import Api
from podgrid_engine.model.node import Taint
from podgrid_engine.model.podspec import Toleration
from podgrid_engine.model.quantity import Quantity, parse_quantity
from podgrid_engine.model.selectors import NodeSelector


class Attribute(Api, frozen=True, rename={"number": "int", "flag": "bool"}):
    """Exactly one field is set."""

    number: int | None = None
    flag: bool | None = None
    string: str | None = None
    version: str | None = None


class _ValidRange(Api, frozen=True):
    min: Quantity = 0
    max: Quantity | None = None
    step: Quantity | None = None


class _RequestPolicy(Api, frozen=True):
    default: Quantity | None = None
    valid_values: tuple[Quantity, ...] = ()
    valid_range: _ValidRange | None = None


class Capacity(Api, frozen=True):
    value: Quantity
    request_policy: _RequestPolicy = _RequestPolicy()

    def charge(self, wanted: Quantity | None) -> Fraction | None:
        """How much of it a request takes, once rounded up. None if the policy allows no amount."""
        policy = self.request_policy
        if wanted is None:
            return parse_quantity(self.value if policy.default is None else policy.default)
        amount = parse_quantity(wanted)
        if limits := policy.valid_range:
            least = parse_quantity(limits.min)
            amount = max(amount, least)
            if step := parse_quantity(limits.step or 0):
                amount += (least - amount) % step
            return amount if limits.max is None or amount <= parse_quantity(limits.max) else None
        allowed = map(parse_quantity, policy.valid_values or [wanted])
        return min((each for each in allowed if each >= amount), default=None)


class _Counter(Api, frozen=True):
    value: Quantity


class CounterSet(Api, frozen=True):
    name: str
    counters: dict[str, _Counter] = {}


class _CounterUse(Api, frozen=True):
    counter_set: str
    counters: dict[str, _Counter] = {}


class Device(Api, frozen=True):
    name: str
    attributes: dict[str, Attribute] = {}
    capacity: dict[str, Capacity] = {}
    consumes_counters: tuple[_CounterUse, ...] = ()
    taints: tuple[Taint, ...] = ()
    allow_multiple_allocations: bool = False
    binds_to_node: bool = False
    binding_conditions: tuple[str, ...] = ()
    # These three count only in a slice with `perDeviceNodeSelection`.
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False


class _PoolName(Api, frozen=True):
    name: str
    generation: int = 0
    resource_slice_count: int = 1


class ResourceSlice(Api, frozen=True):
    driver: str
    pool: _PoolName
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False
    per_device_node_selection: bool = False
    devices: tuple[Device, ...] = ()
    shared_counters: tuple[CounterSet, ...] = ()


class _Cel(Api, frozen=True):
    expression: str


class DeviceSelector(Api, frozen=True):
    cel: _Cel


class DeviceClass(Api, frozen=True):
    selectors: tuple[DeviceSelector, ...] = ()
    extended_resource_name: str = ""


class _CapacityRequests(Api, frozen=True):
    requests: dict[str, Quantity] = {}

    def __hash__(self) -> int:
        return hash(frozenset(self.requests.items()))


class DeviceChoice(Api, frozen=True):
    """What a request asks for `exactly`, or one of its `firstAvailable` alternatives."""

    device_class_name: str
    name: str = ""
    selectors: tuple[DeviceSelector, ...] = ()
    allocation_mode: Literal["ExactCount", "All"] = "ExactCount"
    count: int = 1
    admin_access: bool = False
    tolerations: tuple[Toleration, ...] = ()
    capacity: _CapacityRequests = _CapacityRequests()

    @property
    def wants_all(self) -> bool:
        return self.allocation_mode == "All"


class DeviceRequest(Api, frozen=True):
    name: str
    exactly: DeviceChoice | None = None
    first_available: tuple[DeviceChoice, ...] = ()

    @property
    def choices(self) -> tuple[DeviceChoice, ...]:
        return (self.exactly,) if self.exactly else self.first_available

    def name_of(self, choice: DeviceChoice) -> str:
        return self.name if self.exactly else f"{self.name}/{choice.name}"


class DeviceConstraint(Api, frozen=True):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""
    distinct_attribute: str = ""

    def covers(self, request: DeviceRequest, choice: DeviceChoice) -> bool:
        named = self.requests
        return not named or request.name in named or request.name_of(choice) in named


class DeviceClaimSpec(Api, frozen=True, cache_hash=True):
    """The `devices` of a claim's spec."""

    requests: tuple[DeviceRequest, ...] = ()
    constraints: tuple[DeviceConstraint, ...] = ()


class AllocatedDevice(Api, frozen=True):
    driver: str
    pool: str
    device: str
    request: str = ""
    admin_access: bool = False
    # It is set if the claim has only a share of the device.
    consumed_capacity: dict[str, Quantity] | None = None


class Allocation(NamedTuple):
    devices: tuple[AllocatedDevice, ...]
    # A node can use the devices if it matches all of these.
    node_selectors: tuple[NodeSelector, ...]


class DeviceClaimKey(NamedTuple):
    """A claim that was made for a pod goes by that pod, and by the pod's name for it."""

    namespace: str
    name: str
    pod: str = ""

    def __str__(self) -> str:
        return f"{self.pod}-{self.name}" if self.pod else self.name


# In a `DeviceClaimKey`, the name of the claim that the scheduler makes for extended resources.
EXTENDED_RESOURCES = "extended-resources"
# Any class can be requested as an extended resource, under its name with this before it.
CLASS_AS_RESOURCE = "deviceclass.resource.kubernetes.io/"


class ResourceClaim(NamedTuple):
    name: str
    spec: DeviceClaimSpec
    allocation: Allocation | None = None
    # The names of the pods for which it is reserved.
    users: frozenset[str] = frozenset()
    # The uid of the pod that it was made for.
    owner_uid: str = ""
    terminating: bool = False


class _TaintedDevices(Api, frozen=True):
    driver: str = ""
    pool: str = ""
    device: str = ""


class DeviceTaintRule(Api, frozen=True):
    taint: Taint
    device_selector: _TaintedDevices | None = None

    def selects(self, driver: str, pool: str, device: str) -> bool:
        wanted = self.device_selector
        return (
            wanted is not None
            and wanted.driver in ("", driver)
            and wanted.pool in ("", pool)
            and wanted.device in ("", device)
        )


class DeviceObjects(Struct, frozen=True, eq=False, weakref=True):
    """All of one cluster's."""

    classes: Mapping[str, DeviceClass] = {}
    # In the order of their names.
    slices: Sequence[ResourceSlice] = ()
    claims: Mapping[DeviceClaimKey, ResourceClaim] = {}
    # By namespace and name.
    templates: Mapping[tuple[str, str], DeviceClaimSpec] = {}
    taint_rules: Sequence[DeviceTaintRule] = ()
    # The name of the class that serves each extended resource.
    extended_resources: Mapping[str, str] = {}
    # The nodes whose devices the input would show: those that it holds, or that a slice names.
    described_nodes: frozenset[str] = frozenset()
