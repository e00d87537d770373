"""Recognises a managed cluster, and works out the profiles that its scheduler has."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from podgrid_engine.cluster.options import Options, assumable_value
from podgrid_engine.cluster.validated_objects import ValidatedObjects
from podgrid_engine.formats.manifests import read_text
from podgrid_engine.model.api import decode
from podgrid_engine.model.document import Document
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.paths import Json, as_mapping, value_at
from podgrid_engine.model.platform import (
    AKS_SCHEDULER,
    FARGATE_SCHEDULER,
    GKE_PACKING_SCHEDULER,
    OPENSHIFT_SCHEDULER,
    Platform,
    Provider,
)
from podgrid_engine.model.pod_parts import PodParts
from podgrid_engine.model.podspec import DEFAULT_SCHEDULER
from podgrid_engine.model.profile import Profile, ScoringStrategy, read_profiles
from podgrid_engine.model.refusal import RefusedError, invalid
from podgrid_engine.support.errors import InputError

_CONFIGURATION = ("kubescheduler.config.k8s.io", "KubeSchedulerConfiguration")
_RAW_CONFIG = ("spec", "rawConfig")
_DEFAULT_SELECTOR = ("spec", "defaultNodeSelector")
# OpenShift reads only the Scheduler of this name.
_OPENSHIFT_SETTINGS = "cluster"
# Parts of a version, a node label's key or an API group. OpenShift also runs on the others' clouds,
# while some operators with `openshift.io` in their labels, such as SR-IOV's, run on any cluster.
_SIGNS = {
    Provider.OPENSHIFT: ("node.openshift.io/", "machine.openshift.io", "config.openshift.io"),
    Provider.EKS: ("-eks-", "eks.amazonaws.com", "alpha.eksctl.io/"),
    Provider.GKE: ("-gke.", "cloud.google.com/gke-", ".gke.io"),
    Provider.AKS: ("kubernetes.azure.com/", "aks.azure.com"),
}


def _packing(*resources: str, weight: int = 1) -> Json:
    strategy = {"type": "MostAllocated", "resources": [{"name": r, "weight": 1} for r in resources]}
    score = {
        "enabled": [{"name": "NodeResourcesFit", "weight": weight}],
        "disabled": [{"name": "NodeResourcesBalancedAllocation"}],
    }
    arguments = {"name": "NodeResourcesFit", "args": {"scoringStrategy": strategy}}
    return {"plugins": {"score": score}, "pluginConfig": [arguments]}


def _profile(written: Json) -> Profile:
    return read_profiles({"profiles": [written]})[DEFAULT_SCHEDULER]


_NO_PLUGINS = {"disabled": [{"name": "*"}]}
_OPENSHIFT_PROFILES = {
    "": Profile(),
    "LowNodeUtilization": Profile(),
    "HighNodeUtilization": _profile(_packing("cpu", "memory", weight=5)),
    "NoScoring": _profile({"plugins": {"preScore": _NO_PLUGINS, "score": _NO_PLUGINS}}),
}
# GKE says only that it prefers full nodes. The default spreading would outvote that, and to count
# on it could reassure falsely, so it is left out.
_GKE_PACKING = _profile(_packing("cpu", "memory", "nvidia.com/gpu"))
_GKE_PACKING = replace(_GKE_PACKING, spread=replace(_GKE_PACKING.spread, defaulting_type="List"))


def find_platform(inventory: Inventory, validated: ValidatedObjects, options: Options) -> Platform:
    nodes = validated.documents.get(("", "Node"), ())
    stated = _assumed(options, "provider")
    provider = Provider(stated) if stated else _recognised(inventory, validated, options)
    platform = Platform(provider, _assumed(options, "scoring"))
    if provider is Provider.GKE:
        autopilot = any(node.key.name.startswith("gk3-") for node in nodes)
        # A pod may also name that scheduler itself, so a few of them prove nothing.
        uses = Counter(used for _, used in _pods_using(GKE_PACKING_SCHEDULER, validated))
        packs = autopilot or uses[True] > uses[False] or platform.scoring == "MostAllocated"
        imposed = GKE_PACKING_SCHEDULER if packs else ""
        return replace(platform, autopilot=autopilot, imposed_scheduler=imposed)
    on_fargate = [node.key.name.startswith("fargate-") for node in nodes]
    if provider is Provider.EKS and any(on_fargate):
        if all(on_fargate):
            return replace(platform, imposed_scheduler=FARGATE_SCHEDULER)
        namespaces = (name for name, used in _pods_using(FARGATE_SCHEDULER, validated) if used)
        return replace(platform, fargate_namespaces=frozenset(namespaces))
    return platform


def _assumed(options: Options, key: str) -> str | None:
    text = options.assume.get(key)
    try:
        return text and assumable_value(key, text)
    except ValueError as error:
        raise InputError(f"--assume {key}={text}: {error}") from None


def _recognised(inventory: Inventory, validated: ValidatedObjects, options: Options) -> Provider:
    versions, texts = {inventory.server_version}, set(options.nodes)
    for node in validated.documents.get(("", "Node"), ()):
        texts.update(as_mapping(value_at(node.body, ("metadata", "labels"))))
        versions.add(value_at(node.stored, ("status", "nodeInfo", "kubeletVersion")))
    stated = {str(each) for each in versions if each}
    kinds = {kind for kind, found in validated.documents.items() if found}
    # A chart may hold a provider's kinds wherever it goes, so they only count without a cluster.
    if stated:
        kinds &= {OPENSHIFT_SCHEDULER, AKS_SCHEDULER}
    groups = {group for group, _ in kinds}
    for evidence in (" ".join(stated | texts), " ".join(groups)):
        for provider, signs in _SIGNS.items():
            if any(sign in evidence for sign in signs):
                return provider
    is_openshift = any(each.endswith(".openshift.io") for each in groups)
    return Provider.OPENSHIFT if is_openshift else Provider.NONE


def _pods_using(scheduler: str, validated: ValidatedObjects) -> Iterator[tuple[str, bool]]:
    """Each stored pod's namespace, and whether it has that scheduler. No pod is decoded for it."""
    quoted = f'"{scheduler}"'.encode()
    for pod in validated.documents.get(("", "Pod"), ()):
        if isinstance(pod.content, PodParts):
            yield pod.key.namespace, quoted in pod.content.texts.spec
        elif pod.admitted:
            yield pod.key.namespace, value_at(pod.body, ("spec", "schedulerName")) == scheduler


def scheduler_profiles(validated: ValidatedObjects, platform: Platform) -> dict[str, Profile]:
    """A configuration that names no default profile is that of a second scheduler."""
    profiles = {DEFAULT_SCHEDULER: Profile(), GKE_PACKING_SCHEDULER: _GKE_PACKING}
    for document, profile in validated.read(*OPENSHIFT_SCHEDULER, _openshift_profile):
        if document.key.name == _OPENSHIFT_SETTINGS:
            profiles[DEFAULT_SCHEDULER] = profile
    for _, configured in validated.read(*AKS_SCHEDULER, _aks_profiles):
        profiles |= configured
    for _, configured in validated.read(*_CONFIGURATION, _configured_profiles):
        profiles |= configured
    if platform.scoring:
        profile = profiles[DEFAULT_SCHEDULER]
        strategy = decode({"type": platform.scoring}, ScoringStrategy)
        fit = replace(profile.fit, scoring_strategy=strategy)
        profiles[DEFAULT_SCHEDULER] = replace(profile, fit=fit)
    return profiles


def _configured_profiles(document: Document) -> Mapping[str, Profile]:
    return read_profiles(document.body)


def _openshift_profile(document: Document) -> Profile:
    decode(value_at(document.body, _DEFAULT_SELECTOR, ""), str, _DEFAULT_SELECTOR)
    path = ("spec", "profile")
    name = decode(value_at(document.body, path, ""), str, path)
    if name not in _OPENSHIFT_PROFILES:
        raise invalid(path, f"must be one of {', '.join(filter(None, _OPENSHIFT_PROFILES))}")
    return _OPENSHIFT_PROFILES[name]


def _aks_profiles(document: Document) -> Mapping[str, Profile]:
    try:
        return read_profiles(embedded_configuration(value_at(document.body, _RAW_CONFIG)))
    except (InputError, RefusedError) as error:
        raise invalid(_RAW_CONFIG, f"is no KubeSchedulerConfiguration: {error}") from None


def embedded_configuration(text: object) -> Json:
    """AKS keeps the whole KubeSchedulerConfiguration as text."""
    documents = read_text(str(text), "rawConfig") if text else []
    return next((each.body for each in documents if each.key[:2] == _CONFIGURATION), {})


def default_node_selector(validated: ValidatedObjects) -> str:
    """OpenShift adds it to the pods of namespaces that have no selector of their own."""
    documents = validated.documents.get(OPENSHIFT_SCHEDULER, ())
    bodies = (each.body for each in documents if each.key.name == _OPENSHIFT_SETTINGS)
    selector = value_at(next(bodies, None), _DEFAULT_SELECTOR)
    return selector if isinstance(selector, str) else ""


def platform_notes(platform: Platform, validated: ValidatedObjects) -> Sequence[str]:
    """What cannot be read from a cluster of this kind, and how to state it."""
    if platform.autopilot:
        return ["Autopilot adds nodes and raises requests, by rules that podgrid cannot read."]
    if platform.provider is Provider.AKS and _provisions_nodes(validated):
        return [
            "If this is AKS Automatic, its Deployment Safeguards raise requests and add spreading. "
            "To include that, give podgrid the output of `kubectl apply --dry-run=server -o yaml`."
        ]
    if platform.scoring or validated.documents.get(_CONFIGURATION):
        return []
    how = "If it packs pods, add --assume scoring=MostAllocated."
    if platform.provider is Provider.EKS and not platform.imposed_scheduler:
        return [f"EKS does not show its scheduler's scoring; assuming LeastAllocated. {how}"]
    if platform.provider is Provider.GKE and not validated.documents.get(("", "Pod")):
        return [f"No pod shows GKE's autoscaling profile; assuming that it is balanced. {how}"]
    if platform.provider is Provider.OPENSHIFT and not validated.documents.get(OPENSHIFT_SCHEDULER):
        return [
            "The input lacks OpenShift's scheduler settings; assuming the defaults. Add the output "
            "of `kubectl get schedulers.config.openshift.io cluster -o yaml` with -f."
        ]
    return []


def _provisions_nodes(validated: ValidatedObjects) -> bool:
    """AKS Automatic has no documented sign of its own, but it always runs Azure's Karpenter."""
    pools = validated.documents.get(("karpenter.sh", "NodePool"))
    nodes = validated.documents.get(("", "Node"), ())
    labels = (as_mapping(value_at(each.body, ("metadata", "labels"))) for each in nodes)
    return bool(pools) or any("karpenter.sh/nodepool" in each for each in labels)
