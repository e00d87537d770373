"""Who owns what in the input, so that a change can be traced to all that it may affect."""

import copy
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping
from functools import lru_cache

from podgrid_engine.cluster.ownership import owner_key, owner_of
from podgrid_engine.model.api import Metadata, OwnerReference, decode_text
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.pod_parts import PodParts
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.scaler import SCALER_KINDS, target_of
from podgrid_engine.workloads.kinds import BUILT_IN

_POD = ("", "Pod")
_POD_SET = ("core.strimzi.io", "StrimziPodSet")
_PARTS = frozenset({_POD, _POD_SET, *SCALER_KINDS})
# What operators make, unless the input has it already.
_MADE_BY_OPERATORS = ("Service", "PodDisruptionBudget")
# By owner. The ownerless are under None.
_Children = dict[ObjectKey | None, frozenset[ObjectKey]]


class OwnerIndex:
    """An unchanging index of pods and the objects that make them, by owner.

    Every other object, such as a node or a volume, is in `setting`.
    """

    def __init__(
        self, documents: Mapping[ObjectKey, Document], operated: Container[tuple[str, str]]
    ) -> None:
        self.documents = documents
        self.setting: dict[ObjectKey, Document] = {}
        # Strimzi's rules depend on the release of its operator, in whatever namespace that runs.
        self.operators = [key for key in documents if runs_an_operator(key)]
        self._operated = operated
        self._resources = set(filter(self.is_operated, documents))
        children: dict[tuple[str, ObjectKey | None], list[ObjectKey]] = defaultdict(list)
        for key, document in documents.items():
            if self.makes_pods(key):
                children[key.namespace, _parent(document)].append(key)
            else:
                self.setting[key] = document
        self._namespaces: dict[str, _Children] = defaultdict(dict)
        for (namespace, parent), keys in children.items():
            self._namespaces[namespace][parent] = frozenset(keys)

    @property
    def namespaces(self) -> list[str]:
        return [name for name, children in self._namespaces.items() if children]

    def makes_pods(self, key: ObjectKey) -> bool:
        """Whether the object is a pod, makes pods, or says how many there should be."""
        kind = key[:2]
        return kind in _PARTS or kind in BUILT_IN or kind in self._operated

    def is_operated(self, key: ObjectKey) -> bool:
        return key[:2] in self._operated

    def after(
        self, documents: Mapping[ObjectKey, Document], changed: Collection[ObjectKey]
    ) -> "OwnerIndex":
        after = copy.copy(self)
        after.documents, after._namespaces = documents, defaultdict(dict, self._namespaces)
        after._resources = {
            k for k in self._resources.union(filter(self.is_operated, changed)) if k in documents
        }
        if setting := {key for key in changed if not self.makes_pods(key)}:
            after.setting = self.setting | {k: documents[k] for k in setting if k in documents}
            for key in setting:
                if key not in documents:
                    del after.setting[key]
        moves: dict[str, dict[ObjectKey | None, set[ObjectKey]]] = defaultdict(dict)
        for key in filter(self.makes_pods, changed):
            for document in filter(None, (self.documents.get(key), documents.get(key))):
                # Leaving one parent and joining another are each a toggle.
                moved = moves[key.namespace].setdefault(_parent(document), set())
                moved ^= {key}
        for namespace, by_parent in moves.items():
            children = after._namespaces[namespace] = dict(after._namespaces[namespace])
            for parent, moved in by_parent.items():
                if keys := children.pop(parent, frozenset()) ^ moved:
                    children[parent] = keys
        return after

    def scope(self, after: "OwnerIndex", changed: Iterable[ObjectKey]) -> set[ObjectKey]:
        """Objects that have to be read again together, and on which no others depend.

        Those are the families of the changed ones. Where pods may go by names or selectors rather
        than by owners, it is their whole namespace.
        """
        by_namespace: dict[str, list[ObjectKey]] = defaultdict(list)
        for key in changed:
            if self._bears_on_pods(key) or after._bears_on_pods(key):
                by_namespace[key.namespace].append(key)
        scope: set[ObjectKey] = set()
        for namespace, keys in by_namespace.items():
            if self._is_tidy(namespace) and after._is_tidy(namespace):
                scope |= self._families(after, keys)
            else:
                scope.update(*self._children(namespace).values())
                scope.update(*after._children(namespace).values())
        return scope

    def _children(self, namespace: str) -> _Children:
        return self._namespaces.get(namespace, {})

    def _bears_on_pods(self, key: ObjectKey) -> bool:
        children = self._children(key.namespace)
        if self.makes_pods(key) or key in children:
            return True
        return key.kind in _MADE_BY_OPERATORS and self._has_resources(key.namespace)

    def _has_resources(self, namespace: str) -> bool:
        return any(key.namespace == namespace for key in self._resources)

    def _is_tidy(self, namespace: str) -> bool:
        """Whether owner references lead from every pod to a built-in workload, or to a Node."""
        children = self._children(namespace)
        return (
            all(key[:2] in BUILT_IN for key in children.get(None, ()))
            and all(
                parent.kind == "Node" or (parent[:2] in BUILT_IN and parent in self.documents)
                for parent in children
                if parent
            )
            and not self._has_resources(namespace)
        )

    def _families(self, after: "OwnerIndex", keys: list[ObjectKey]) -> set[ObjectKey]:
        """`keys` are of one namespace. An object that changes its owner joins two families."""
        found = set(keys)
        # With each key, whether it was reached from its owner.
        waiting = [(key, False) for key in keys]
        children = [each._children(keys[0].namespace) for each in (self, after)]
        while waiting:
            key, is_child = waiting.pop()
            versions = {self.documents.get(key), after.documents.get(key)}
            for document in () if is_child and len(versions) == 1 else filter(None, versions):
                if (owner := _parent(document)) and owner.kind != "Node" and owner not in found:
                    found.add(owner)
                    waiting.append((owner, False))
            for owned in children:
                if key in owned:
                    waiting += ((each, True) for each in owned[key] - found)
                    found |= owned[key]
        return found


def runs_an_operator(key: ObjectKey) -> bool:
    return key.kind == "Deployment" and "strimzi" in key.name


def _parent(document: Document) -> ObjectKey | None:
    if document.key[:2] in SCALER_KINDS:
        # One that was given twice may have two targets. Having none only widens the scope.
        targets = {target_of(each) for each in (document, document.baseline) if each}
        return targets.pop() if len(targets) == 1 else None
    if document.key[:2] != _POD:
        return owner_of(document)
    # Any other pod is taken for ownerless, which only widens the scope.
    if not isinstance(document.content, PodParts) or document.baseline:
        return None
    owner = _owner(document.content.texts.metadata)
    return owner_key(owner, document.key.namespace) if owner else None


@lru_cache(maxsize=1024)
def _owner(metadata: bytes) -> OwnerReference | None:
    try:
        return decode_text(metadata, Metadata).owner
    except RefusedError:
        return None
