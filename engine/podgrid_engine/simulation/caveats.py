"""Where a result rests on an assumption, or on something that podgrid does not model."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from podgrid_engine.admission.injection import Switches, awaited_injectors
from podgrid_engine.model.platform import GKE_PACKING_SCHEDULER
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.model.podspec import DEFAULT_SCHEDULER
from podgrid_engine.scheduler.devices.reports import why_devices_are_unknown
from podgrid_engine.scheduler.devices.supply import layout_of
from podgrid_engine.scheduler.names import is_misspelt_default
from podgrid_engine.scheduler.plugins import PLUGINS
from podgrid_engine.scheduler.provisioners import ASSUMED_CLASS
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support.text import listed

_GKE_PACKING = (
    "GKE does not publish the settings of {}; assuming MostAllocated, with no default spreading."
)


def unmodelled(pod: Pod, state: ClusterState) -> list[str]:
    if pod.state is PodState.RUNNING:
        return []
    spec, storage = pod.shape.spec, state.storage
    scheduler = spec.scheduler_name or DEFAULT_SCHEDULER
    profile = state.catalog.profiles.get(scheduler)
    found = profile.unmodelled(each.name for each in PLUGINS) if profile else []
    if not (profile or is_misspelt_default(scheduler)):
        found.append(f"the scheduler {scheduler}")
    if why := why_devices_are_unknown(pod, state):
        found.append(f"devices ({why})")
    if maker := state.catalog.platform.unseen_nodes(pod.namespace):
        found.append(maker)
    if spec.scheduling_group or spec.workload_ref:
        found.append("gang scheduling")
    # A pod that the API server has stored has been through its webhooks.
    if not pod.status.uid:
        switches = Switches.of(pod.labels, pod.annotations, pod.namespace, state.catalog)
        found += (f"what {name} injects" for name in awaited_injectors(spec, switches))
    volumes = (storage.volumes.get(claim.volume_name) for _, claim in storage.claims_of(pod))
    if any(volume and volume.place_unknown for volume in volumes):
        found.append("where a provisioner put its volume")
    return found


def assumptions(pods: Iterable[Pod], state: ClusterState) -> list[str]:
    """About the pods that the scheduler was given."""
    subjects: dict[str, dict[str, None]] = defaultdict(dict)
    for pod in pods:
        for sentence, subject in _assumed_for(pod, state):
            subjects[sentence][subject] = None
        for feature in unmodelled(pod, state):
            escaped = feature.replace("{", "{{").replace("}", "}}")
            subjects[f"Not modelled: {escaped}, which may move the pods of {{}}."][pod.workload] = (
                None
            )
    return [sentence.format(listed(sorted(each))) for sentence, each in subjects.items()]


def _assumed_for(pod: Pod, state: ClusterState) -> Iterator[tuple[str, str]]:
    spec, catalog, storage = pod.shape.spec, state.catalog, state.storage
    if spec.scheduler_name == GKE_PACKING_SCHEDULER:
        yield _GKE_PACKING, spec.scheduler_name
    name = spec.priority_class_name
    if name and spec.priority is None:
        yield "The input has no PriorityClass; assuming priority 0 for {}.", name
    if spec.runtime_class_name and "RuntimeClass" not in catalog.known_kinds:
        yield "The input has no RuntimeClass; assuming no overhead for {}.", spec.runtime_class_name
    if (
        spec.resource_claims
        and pod.node
        and layout_of(state.nodes, catalog.devices).models.get(pod.node)
    ):
        yield "Assuming the devices of a real node of the same kind on {}.", pod.node
    templated = {use.name for use in pod.claims if use.template}
    for (_, claim_name), claim in storage.claims_of(pod):
        volume = storage.volumes.get(claim.volume_name)
        if claim.implied and claim_name not in templated:
            yield "The input has no PersistentVolumeClaim; assuming a zonal one for {}.", claim_name
        if (
            storage.assumes_classes
            and (storage_class := storage.class_of(claim))
            and storage_class.provisioner == ASSUMED_CLASS
            and (not volume or volume.provisioned)
        ):
            lack = "lacks a StorageClass" if storage.classes else "has no StorageClass"
            sentence = f"The input {lack}; assuming zonal WaitForFirstConsumer for {{}}."
            yield sentence, claim.class_name or "the default class"
