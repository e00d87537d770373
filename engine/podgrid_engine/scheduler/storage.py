"""Claims and volumes as they stand, and what the volume controller and provisioners do to them."""

import copy
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.model.labels import BETA_ZONE, HOSTNAME, ZONE
from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.selectors import NodeSelector, NodeSelectorTerm, Requirement
from podgrid_engine.model.storage import (
    NO_PROVISIONER,
    Claim,
    StorageCapacity,
    StorageClass,
    Volume,
)
from podgrid_engine.scheduler.nodes import Mask, NodeTable
from podgrid_engine.scheduler.plugin_state import ClusterView, PluginState
from podgrid_engine.scheduler.provisioners import (
    ASSUMED_CLASS,
    NODE_LOCAL_PROVISIONERS,
    Attachments,
    has_a_choice,
    is_zoneless,
)
from podgrid_engine.support import shortcuts
from podgrid_engine.support.lazy import lazy

ClaimKey = tuple[str, str]  # namespace, name

_MOST_REBOUND = 256


class VolumeMatches(Struct, frozen=True):
    """Where a delayed claim would get its volume."""

    key: ClaimKey
    claim: Claim
    matches: list[tuple[Volume, Mask]]
    # The nodes on which it would have to be provisioned.
    unmatched: Mask


class _VolumesAtFork(Struct, frozen=True, dict=True):
    """Volumes that no longer change, since several forks share them."""

    volumes: Mapping[str, Volume]

    @lazy
    def by_claim(self) -> Mapping[ClaimKey | None, Sequence[str]]:
        """The names of the volumes that refer to each claim, and under None of the free ones."""
        names = defaultdict(list)
        for name, volume in self.volumes.items():
            names[volume.claim].append(name)
        return names


@dataclass(eq=False)
class Storage(PluginState):
    """The state of the VolumeBinding plugin."""

    outlives_pods: ClassVar[bool] = True

    claims: dict[ClaimKey, Claim] = field(default_factory=dict)
    volumes: dict[str, Volume] = field(default_factory=dict)
    # Whether a fork has those same two dicts. Call `unshare` before changing either of them.
    is_shared: bool = False
    classes: Mapping[str, StorageClass] = field(default_factory=dict)
    attaching: Attachments = field(default_factory=Attachments)
    capacities: Sequence[StorageCapacity] = ()
    drivers_with_capacity: frozenset[str] = frozenset()
    # Whether the input holds no claim, so that any named one is taken to exist.
    assumes_claims: bool = False
    # Whether the cluster may have more classes than the input, so that these are taken to exist.
    assumes_classes: bool = False
    # What to assume instead for the classes of hand-made volumes. None is no class object at all.
    hand_made: Mapping[str, StorageClass | None] = field(default_factory=dict)
    # If a fork has been made: the volumes then, and the names of those bound or freed since, by
    # the claim that they got.
    _at_fork: _VolumesAtFork | None = None
    _rebound: dict[ClaimKey | None, tuple[str, ...]] = field(default_factory=dict)

    def fork(self) -> "Storage":
        """Most forks change no claim, so they copy none until they do."""
        self.is_shared = True
        if self._at_fork is None or len(self._rebound) > _MOST_REBOUND:
            self._at_fork, self._rebound = _VolumesAtFork(self.volumes), {}
        fork = copy.copy(self)
        if not shortcuts.enabled:
            fork.unshare()
        return fork

    def unshare(self) -> None:
        self._own()
        self._at_fork = None

    def _own(self) -> None:
        if self.is_shared:
            self.claims, self.volumes, self.is_shared = dict(self.claims), dict(self.volumes), False
            self._rebound = dict(self._rebound)

    def absorb(self, other: "Storage") -> None:
        """Take on another's classes, and the claims and volumes that are new."""
        if other.claims is not self.claims or other.volumes is not self.volumes:
            self.claims, self.volumes = other.claims | self.claims, other.volumes | self.volumes
            self._at_fork = None
        self.classes, self.assumes_classes = other.classes, other.assumes_classes
        self.hand_made = other.hand_made

    def reserve(self, pod: Pod, cluster: ClusterView) -> None:
        """Give volumes to the claims that were waiting for the pod to get a node."""
        if not pod.claims or self._is_served(pod):
            return
        nodes = cluster.nodes
        position = nodes.position[pod.node or ""]
        self.locate_volumes(pod, nodes[position])
        for search in list(self.matches(pod, nodes)):
            if volume := next((each for each, served in search.matches if served[position]), None):
                self.bind(search.key, volume)
            else:
                self.provision(search.key, nodes[position])

    def _is_served(self, pod: Pod) -> bool:
        """Whether each of its claims has a volume whose place is known."""
        for use in pod.claims:
            claim = self.claims.get((pod.namespace, use.name))
            if claim and (not claim.volume_name or self.is_place_unknown(claim)):
                return False
        return True

    def matches(self, pod: Pod, nodes: NodeTable) -> Iterator[VolumeMatches]:
        """For each claim that waits for the pod, the volume that it would get on each node."""
        delayed = {key: claim for key, claim in self.claims_of(pod) if self.is_delayed(claim)}
        if not delayed:
            return
        taken: dict[str, Mask] = {}
        # Those being provisioned already come first; then the rest, smallest first.
        order = sorted(
            delayed, key=lambda key: -1 if delayed[key].selected_node else delayed[key].size
        )
        for key in order:
            claim = delayed[key]
            matches, unmatched = [], nodes.all
            for volume in [] if claim.selected_node else self.volumes_for(key, claim):
                elsewhere = taken.get(volume.name, nodes.none)
                served = unmatched & nodes.matching(reach_of(volume)) & ~elsewhere
                if served.any():
                    matches.append((volume, served))
                    taken[volume.name], unmatched = elsewhere | served, unmatched & ~served
            yield VolumeMatches(key, claim, matches, unmatched)

    def class_name(self, claim: Claim) -> str:
        if claim.class_name is not None:
            return claim.class_name
        if defaults := [each for each in self.classes.values() if each.default]:
            return min(defaults, key=lambda each: (-each.created, each.name)).name
        return ASSUMED_CLASS if self.assumes_classes else ""

    def class_of(self, claim: Claim) -> StorageClass | None:
        name = self.class_name(claim)
        if self.assumes_classes and name in self.hand_made:
            return self.classes.get(name) or self.hand_made[name]
        # A name that just misses one of the input's is more likely a slip than another class.
        if name == ASSUMED_CLASS or (
            name
            and self.assumes_classes
            and name not in self.classes
            and not get_close_matches(name, self.classes, 1, 0.8)
        ):
            return StorageClass(name=name, provisioner=ASSUMED_CLASS)
        return self.classes.get(name)

    def is_delayed(self, claim: Claim) -> bool:
        """Whether it gets its volume only once a pod that uses it has a node."""
        storage_class = None if claim.volume_name else self.class_of(claim)
        return storage_class is not None and storage_class.waits_for_pod

    def claims_of(self, pod: Pod) -> Iterator[tuple[ClaimKey, Claim]]:
        """Those of its claims that exist."""
        for use in pod.claims:
            if claim := self.claims.get((pod.namespace, use.name)):
                yield (pod.namespace, use.name), claim

    def attaches_to_one_node(self, key: ClaimKey) -> bool:
        """Whether the input shows that a claim's volume is a disk for one node at a time."""
        claim = self.claims.get(key)
        volume = self.volumes.get(claim.volume_name) if claim else None
        if claim is None or volume is None or claim.implied:
            return False
        # The attach-detach controller goes by the volume's modes, whatever the claim asks for.
        modes = claim.access_modes if volume.provisioned else volume.access_modes
        if not modes or modes & {"ReadWriteMany", "ReadOnlyMany"}:
            return False
        return volume.in_tree_disk or self.attaching.is_needed_by(volume.driver)

    def whereabouts(self, pod: Pod) -> Hashable | None:
        """Equal for pods whose claims can be served on the same nodes. None if it cannot tell."""
        places: list[Hashable] = []
        for use in pod.claims:
            key = pod.namespace, use.name
            claim = self.claims.get(key)
            if claim is None or claim.lost or claim.terminating:
                return None
            if claim.bound and (volume := self.volumes.get(claim.volume_name)):
                places.append((volume.node_affinity, *volume.labels.items()))
            elif self.is_delayed(claim) and not (claim.bound or self.volumes_for(key, claim)):
                places.append((self.class_name(claim), claim.size, claim.selected_node))
            else:
                return None
        return tuple(places)

    def volumes_for(self, key: ClaimKey, claim: Claim) -> list[Volume]:
        """The existing volumes that could serve a claim, best first."""
        class_name = self.class_name(claim)
        suitable = [
            volume
            for volume in self._open_to(key)
            if not volume.released
            and volume.class_name == class_name
            and volume.size >= claim.size
            and volume.volume_mode == claim.volume_mode
            and volume.attributes_class == claim.attributes_class
        ]
        reserved = [volume for volume in suitable if volume.claim == key]
        free = (
            volume
            for volume in suitable
            if volume.available
            and claim.access_modes <= volume.access_modes
            and claim.selector.matches(volume.labels)
        )
        return reserved[:1] or sorted(free, key=lambda volume: (volume.size, volume.name))

    def _open_to(self, key: ClaimKey) -> list[Volume]:
        """The volumes that are free or refer to the claim. The latter keep their order."""
        if self._at_fork and shortcuts.enabled:
            indexes = self._at_fork.by_claim, self._rebound
            names = dict.fromkeys(
                chain(*[each.get(claim, ()) for each in indexes for claim in (None, key)])
            )
            volumes = filter(None, map(self.volumes.get, names))
            found = [each for each in volumes if each.claim in (None, key)]
            if sum(each.claim == key for each in found) < 2:
                return found
        return [each for each in self.volumes.values() if each.claim in (None, key)]

    def bind(self, key: ClaimKey, volume: Volume) -> None:
        self._own()
        self.volumes[volume.name] = replace(volume, claim=key)
        self._note_rebound(volume.name)
        self.claims[key] = replace(self.claims[key], volume_name=volume.name, bound=True)

    def _note_rebound(self, name: str) -> None:
        if self._at_fork:
            claim = self.volumes[name].claim
            self._rebound[claim] = (*self._rebound.get(claim, ()), name)

    def bind_without_pod(self, key: ClaimKey) -> None:
        """What the volume controller does with an unbound claim before any pod is scheduled."""
        claim = self.claims[key]
        if claim.volume_name:
            named = self.volumes.get(claim.volume_name)
            if named and named.claim in (None, key) and not named.released:
                self.bind(key, named)
        elif not self.is_delayed(claim):
            if volumes := self.volumes_for(key, claim):
                self.bind(key, volumes[0])
            elif self.why_not_provisioned(claim) is None:
                self.provision(key, None)

    def why_not_provisioned(self, claim: Claim) -> str | None:
        """Why no volume is made for a claim that does not wait for a pod. None if one is."""
        name, storage_class = self.class_name(claim), self.class_of(claim)
        if not name:
            return "it has no storage class, and no free volume suits it"
        if storage_class is None:
            return f"the storage class {name} does not exist"
        if storage_class.provisioner in ("", NO_PROVISIONER):
            return f"class {name} has no provisioner, and no free volume suits it"
        if claim.selector.requirements:
            return "no free volume suits its selector, and provisioners refuse a claim with one"
        if claim.pending or claim.admitted:
            return (
                f"it is Pending in the cluster, where class {name} has provisioned nothing for it"
            )
        return None

    def is_place_unknown(self, claim: Claim) -> bool:
        volume = self.volumes.get(claim.volume_name)
        return volume is not None and volume.place_unknown

    def immediate_claims(self, pod: Pod) -> list[tuple[str, Claim]]:
        """Its new claims, by name, whose volumes a provisioner places without regard to it."""
        claims = self.claims_of(pod)
        return [
            (name, claim)
            for (_, name), claim in claims
            if not claim.admitted and self.is_place_unknown(claim)
        ]

    def locate_volumes(self, pod: Pod, node: Node) -> None:
        """A volume of unknown place is taken to be where its pod lands, and then holds it there."""
        for key, claim in list(self.claims_of(pod)):
            if self.is_place_unknown(claim):
                self.provision(key, node)
                located = self.volumes[claim.volume_name]
                self.volumes[located.name] = replace(located, place_unknown=True)

    def create_claims(self, pod: Pod) -> list[ClaimKey]:
        """Add the claims that the pod's controller makes, or that are assumed to exist."""
        created = []
        for use in pod.claims:
            key = (pod.namespace, use.name)
            template = use.template or (self._assumed_claim() if self.assumes_claims else None)
            if template and key not in self.claims:
                self._own()
                # The API server gives every claim template the status Pending.
                self.claims[key] = replace(template, implied=True, pending=False, admitted=False)
                self.bind_without_pod(key)
                created.append(key)
        return created

    def _assumed_claim(self) -> Claim:
        """It has some class, even where there is no default one."""
        return Claim() if self.class_name(Claim()) else Claim(class_name=ASSUMED_CLASS)

    def delete_claim(self, key: ClaimKey) -> None:
        self._own()
        if claim := self.claims.pop(key, None):
            volume = self.volumes.pop(claim.volume_name, None)
            if volume and not volume.provisioned:
                kept = volume.reserved and claim.implied
                self.volumes[volume.name] = volume if kept else replace(volume, claim=None)
                self._note_rebound(volume.name)

    def provision(self, key: ClaimKey, node: Node | None) -> None:
        """Make a volume that `node` can reach. With no node, the provisioner alone knows where."""
        claim = self.claims[key]
        storage_class = self.class_of(claim) or StorageClass(name="")
        name = claim.volume_name or f"pvc-{key[0]}-{key[1]}"
        affinity = storage_class.allowed_topologies
        if node and (keys := self._topology_keys(claim, storage_class, node)):
            affinity = NodeSelector.requiring(
                *(Requirement(label, "In", (node.labels[label],)) for label in keys)
            )
        volume = Volume(
            name=name,
            class_name=storage_class.name,
            size=claim.size,
            node_affinity=affinity,
            driver=storage_class.provisioner,
            handle=name,
            provisioned=True,
            place_unknown=node is None and has_a_choice(claim, storage_class),
        )
        self.bind(key, volume)

    def _topology_keys(self, claim: Claim, storage_class: StorageClass, node: Node) -> list[str]:
        driver = self.attaching.drivers.get(node.name, {}).get(storage_class.provisioner)
        keys: Sequence[str]
        if driver:
            keys = driver.topology_keys or ()
        elif storage_class.provisioner in NODE_LOCAL_PROVISIONERS:
            keys = [HOSTNAME]
        elif is_zoneless(claim, storage_class):
            keys = []
        else:
            keys = [ZONE if ZONE in node.labels else BETA_ZONE]
        return [key for key in keys if key in node.labels]


def reach_of(volume: Volume) -> NodeSelector | None:
    """Its node affinity is tried on a node's labels alone, so matchFields always hold."""
    if volume.node_affinity is None:
        return None
    terms = volume.node_affinity.node_selector_terms
    if not any(term.match_fields for term in terms):
        return volume.node_affinity
    if any(term.match_fields and not term.match_expressions for term in terms):
        return None
    return NodeSelector(tuple(NodeSelectorTerm(term.match_expressions) for term in terms))
