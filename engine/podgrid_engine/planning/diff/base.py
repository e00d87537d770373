"""The revision beneath a session of the working tree, for exploring and editing a change."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from msgspec import Struct, field, structs

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.multicluster.loading import load_cluster, update_cluster
from podgrid_engine.planning.diff.pairing import AppChange
from podgrid_engine.planning.diff.preview import PruningRollout, options_for_both, rollout_of


class BaseRevision(Struct, frozen=True, eq=False):
    """The session loads the new side, so edits are made to the working tree's text.

    The old side is worked out from whatever is loaded, so it follows a live cluster and options.
    """

    name: str
    change: AppChange
    _clusters: WeakKeyDictionary[Cluster, Cluster] = field(default_factory=WeakKeyDictionary)

    def cluster(self, loaded: Cluster) -> Cluster:
        if not (self.change.applied or self.change.missing):
            return loaded
        if (cluster := self._clusters.get(loaded)) is None:
            cluster = self._clusters[loaded] = self._built(loaded)
        return cluster

    def _built(self, loaded: Cluster) -> Cluster:
        change, documents = self.change, loaded.inventory.documents
        olds: dict[ObjectKey, Document | None] = {}
        for each in change.missing:
            now = documents.get(each.key)
            olds[each.key] = structs.replace(each, baseline=now and (now.baseline or now))
        for each in change.applied:
            running = now.baseline if (now := documents.get(each.key)) else None
            old = change.before.get(each.key)
            olds[each.key] = structs.replace(old, baseline=running) if old else running
        inventory = loaded.inventory.changed(olds)
        cluster = update_cluster(loaded, inventory)
        options = options_for_both(cluster, lambda: loaded)
        return cluster if options is cluster.options else load_cluster(inventory, options)

    def rollout(self, edited: Sequence[Document]) -> PruningRollout:
        """The edits are part of the change, as they will be once they are saved."""
        return rollout_of(self.change, self.name, edited)
