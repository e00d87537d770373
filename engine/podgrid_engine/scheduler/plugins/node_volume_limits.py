"""A CSI driver can attach only so many volumes to a node, and none where it is missing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from podgrid_engine.model import releases
from podgrid_engine.model.pod import Pod
from podgrid_engine.scheduler.nodes import Mask, NodeTable, Numbers
from podgrid_engine.scheduler.plugin import Concern, Failure, Plugin, Shortcut
from podgrid_engine.scheduler.plugins.volume_restrictions import VOLUMES
from podgrid_engine.scheduler.provisioners import Attachments
from podgrid_engine.scheduler.queries import Having
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.scheduler.storage import Storage
from podgrid_engine.support.memo import memo

_NO_LIMIT = 2**40


def _volumes_by_driver(pods: Iterable[Pod], storage: Storage) -> dict[str, set[str]]:
    handles = defaultdict(set)
    for pod in pods:
        for key, claim in storage.claims_of(pod):
            if volume := storage.volumes.get(claim.volume_name):
                handles[volume.driver].add(volume.handle)
            elif storage_class := storage.class_of(claim):
                handles[storage_class.provisioner].add("/".join(key))
    return handles


def _by_having_claims(pod: Pod) -> Iterable[bool]:
    return (True,) if pod.claims else ()


@memo(lasting=True)
def _limits(nodes: NodeTable, attaching: Attachments, driver: str) -> tuple[Numbers, Numbers]:
    """Each node's limit, and its number of VolumeAttachments."""
    drivers = [attaching.drivers.get(node.name, {}).get(driver) for node in nodes]
    counts = [each.allocatable.count if each else None for each in drivers]
    return (
        np.array([_NO_LIMIT if count is None else count for count in counts], dtype=np.int64),
        np.array([len(attaching.volumes.get(node.name, ())) for node in nodes], dtype=np.int64),
    )


@memo(lasting=True)
def _without_driver(nodes: NodeTable, attaching: Attachments, driver: str) -> Mask:
    """Every kubelet makes a CSINode, so a node without one is made up, and has every driver."""
    return nodes.mask_of(
        name for name, drivers in attaching.drivers.items() if driver not in drivers
    )


class NodeVolumeLimits(Plugin):
    shortcuts = Shortcut.ALL
    concern = Concern.VOLUME_USE

    def filter(self, pod: Pod, state: ClusterState) -> Iterator[Failure]:
        if pod.claims and state.storage.attaching.drivers:
            volumes = _volumes_by_driver([pod], state.storage)
            if self.version in releases.MISSING_CSI_DRIVER:
                for driver in sorted(volumes.keys() & state.storage.attaching.must_be_installed):
                    yield self._not_installed(driver, state)
            for driver, wanted in volumes.items():
                yield self._over_limit(driver, wanted, state)

    def rivals(self, pod: Pod, state: ClusterState) -> Iterator[Having]:
        if pod.claims and state.storage.attaching.drivers:
            yield Having(_by_having_claims, True)

    def _not_installed(self, driver: str, state: ClusterState) -> Failure:
        return Failure(
            self.name,
            f"{driver} CSI driver is not installed on the node",
            _without_driver(state.nodes, state.storage.attaching, driver),
            lambda _: f"its CSINode does not list the driver {driver}",
            VOLUMES,
            # Evicting pods cannot help, but the scheduler tries.
            resolvable=True,
        )

    def _over_limit(self, driver: str, wanted: set[str], state: ClusterState) -> Failure:
        limits, attachments = _limits(state.nodes, state.storage.attaching, driver)
        full = state.nodes.none.copy()
        # Counting distinct volumes is slow, so only nodes that could be near the limit are counted.
        suspects = state.claim_count + attachments + len(wanted) > limits
        for position in np.flatnonzero(suspects).tolist():
            mounted, attached = self._in_use(driver, position, state)
            new = wanted - mounted
            full[position] = bool(new) and len(attached) + len(new) > limits[position]
        return Failure(
            self.name,
            "node(s) exceed max volume count",
            full,
            lambda at: (
                f"{driver} attaches at most {limits[at]} volumes here; "
                f"{len(self._in_use(driver, at, state)[1])} are in use, and it needs {len(wanted)}"
            ),
            VOLUMES,
            resolvable=True,
        )

    def _in_use(self, driver: str, position: int, state: ClusterState) -> tuple[set[str], set[str]]:
        """The volumes of the node's pods; and those plus the ones that are still attached."""
        storage = state.storage
        mounted = _volumes_by_driver(state.pods_on[position], storage)[driver]
        if self.version not in releases.ATTACHMENTS_COUNT:
            return mounted, mounted
        names = storage.attaching.volumes.get(state.nodes[position].name, ())
        volumes = (storage.volumes[name] for name in names if name in storage.volumes)
        return mounted, mounted | {each.handle for each in volumes if each.driver == driver}
