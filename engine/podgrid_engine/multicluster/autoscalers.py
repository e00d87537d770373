"""Each cluster on its own, with the pods that its autoscaler finds unschedulable."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count

from msgspec import structs

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import PodStore
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod
from podgrid_engine.multicluster.choice import ClusterAttempt, choose, own_trial
from podgrid_engine.multicluster.cluster_set import AutoscalerView
from podgrid_engine.multicluster.names import SOURCE, qualified
from podgrid_engine.multicluster.state import views_of
from podgrid_engine.scheduler.state import ClusterState


class _MemberView(AutoscalerView, frozen=True):
    # What its nodes have as `cluster`, and the state of all the clusters together.
    name: str | None
    whole: ClusterState

    def counterparts(self, pod: Pod) -> Sequence[Pod]:
        return [p for p in self.pending if (p.workload, p.name) == (pod.workload, pod.name)]

    def may_host(self, pod: Pod) -> bool:
        nodes = self.whole.nodes.where(self.whole.territory(pod))
        return any(node.cluster == self.name for node in nodes)

    def adopt(self, nodes: Iterable[Node]) -> list[Node]:
        """The nodes get names that no other cluster's node has."""
        adopted: dict[str, Node] = {}
        for node in nodes:
            first = qualified(self.name, node.name) if self.name else node.name
            names = (f"{first}-{number}" if number > 1 else first for number in count(1))
            name = next(n for n in names if n not in self.whole.nodes.position and n not in adopted)
            labels = {**node.labels, HOSTNAME: name}
            adopted[name] = structs.replace(node, name=name, labels=labels, cluster=self.name)
        return list(adopted.values())


def member_views(clusters: Mapping[str, Cluster], store: PodStore) -> Iterator[AutoscalerView]:
    """A pod that no cluster takes leaves a candidate in every target, for every autoscaler."""
    views = views_of(store.state)
    stuck: dict[str, dict[str, ClusterAttempt]] = {name: {} for name in views.members}
    for pod in store.pending.values():
        if election := views.catalog.election_of(pod):
            trials = choose(pod, election, views, 0, 0).trials
            tried = [(target.member, trial) for target, trial in trials.items()]
        else:
            tried = [own_trial(pod, views, 0, 0)]
        for name, trial in tried:
            if not trial.attempt.node:
                stuck[name][pod.key] = trial
    for name, cluster in clusters.items():
        member, pods = views.members[name], [trial.pod for trial in stuck[name].values()]
        if name != SOURCE and any(pod.claims for pod in pods):
            member = member.fork()
            for pod in pods:
                member.storage.create_claims(pod)
        yield _MemberView(cluster, member, pods, name or views.catalog.own_name, store.state)
