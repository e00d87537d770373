"""Disks and claims that cannot be shared."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from podgrid_engine.model import releases
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.storage import InlineDisk
from podgrid_engine.scheduler.plugin import Concern, Failure, Plugin, Shortcut, pod_names
from podgrid_engine.scheduler.pod_index import PodIndex
from podgrid_engine.scheduler.queries import Having, Query
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.scheduler.storage import ClaimKey

VOLUMES = ("spec", "volumes")


def _by_claim(pod: Pod) -> Iterable[ClaimKey]:
    return [(pod.namespace, use.name) for use in pod.claims if not use.ephemeral]


def users_of(key: ClaimKey, state: ClusterState) -> list[Pod]:
    """The pods on nodes that mount a claim."""
    return state.pod_counts.pods(Having(_by_claim, key))


def _by_disk(pod: Pod) -> Iterable[tuple[str, ...]]:
    return [disk.identity for disk in pod.disks]


def _conflicts(users: Mapping[ClaimKey, Sequence[Pod]], lifted: Sequence[Pod]) -> int:
    """Upstream counts one for each claim in use, and preemption takes off one for each user."""
    freed = [key for pod in lifted for key in _by_claim(pod) if key in users]
    return sum(bool(found) or key in freed for key, found in users.items()) - len(freed)


class _Mounting(msgspec.Struct, frozen=True):
    disk: InlineDisk

    def matches(self, pod: Pod) -> bool:
        return any(map(self.disk.clashes_with, pod.disks))

    def candidates(self, index: PodIndex) -> Iterable[Pod]:
        return index.filed_under(_by_disk, self.disk.identity)


def missing_claim(plugin: Plugin, pod: Pod, name: str, state: ClusterState) -> Failure:
    reason = f'persistentvolumeclaim "{name}" not found'
    return plugin.rejection(state, reason, f"{pod.namespace} has no claim {name}", VOLUMES)


class VolumeRestrictions(Plugin):
    shortcuts = Shortcut.ALL
    concern = Concern.VOLUME_USE

    def prefilter(self, pod: Pod, state: ClusterState) -> Iterator[Failure]:
        for namespace, name in _by_claim(pod):
            if (namespace, name) not in state.storage.claims:
                yield missing_claim(self, pod, name, state)

    def filter(self, pod: Pod, state: ClusterState) -> Iterator[Failure]:
        for disk in pod.disks:
            yield self._disk_in_use(disk, pod, state)
        if not (exclusive := pod.claims and self._exclusive_claims(pod, state)):
            return
        users = {key: users_of(key, state) for key in exclusive}
        if _conflicts(users, state.lifted) > 0:
            for (_, name), found in users.items():
                if found:
                    yield self._claim_in_use(name, found, pod, state)

    def rivals(self, pod: Pod, state: ClusterState) -> Iterator[Query]:
        yield from map(_Mounting, pod.disks)
        yield from (Having(_by_claim, key) for key in self._exclusive_claims(pod, state))

    def _exclusive_claims(self, pod: Pod, state: ClusterState) -> list[ClaimKey]:
        return [
            key
            for key in _by_claim(pod)
            if (claim := state.storage.claims.get(key)) and "ReadWriteOncePod" in claim.access_modes
        ]

    def _disk_in_use(self, disk: InlineDisk, pod: Pod, state: ClusterState) -> Failure:
        query = _Mounting(disk)

        def users(position: int) -> list[Pod]:
            return list(filter(query.matches, state.pods_on[position]))

        return Failure(
            self.name,
            "node(s) had no available disk",
            state.pod_counts.counts(query) > 0,
            lambda at: f"{' '.join(disk.identity)} is mounted by {pod_names(users(at), pod)}",
            VOLUMES,
            resolvable=True,
            culprits=users,
        )

    def _claim_in_use(self, name: str, users: list[Pod], pod: Pod, state: ClusterState) -> Failure:
        reason = (
            "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
            "already in-use by another pod"
            if self.version in releases.MESSAGE_SAYS_CLAIM_IN_USE
            else "node has pod using PersistentVolumeClaim with the same name and "
            "ReadWriteOncePod access mode"
        )
        return Failure(
            self.name,
            reason,
            state.nodes.all,
            lambda _: f"the ReadWriteOncePod claim {name} is used by {pod_names(users, pod)}",
            VOLUMES,
            resolvable=True,
            culprits=lambda _: users,
        )
