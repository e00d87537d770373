"""Finds the Kubernetes objects among parsed values, and gives each its key."""

import difflib
import hashlib
import json
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from itertools import count, groupby, repeat
from typing import Any

import msgspec

from podgrid_engine.formats.items import StorageText
from podgrid_engine.model.chance import SUFFIX_LETTERS
from podgrid_engine.model.document import Document, ObjectKey, Source
from podgrid_engine.model.kinds import BUILT_IN, CLUSTER_SCOPED, CUSTOM, PRIORITY_EXPANDER
from podgrid_engine.model.paths import FieldPath, Json, value_at
from podgrid_engine.model.pod_parts import PodParts
from podgrid_engine.support.errors import InputError

_SCHEDULER_CONFIGURATION = "KubeSchedulerConfiguration"
_PLACEMENT_KINDS = {kind.name for kind in BUILT_IN + CUSTOM} | {
    _SCHEDULER_CONFIGURATION,
    "WorkloadMapping",
}
# Config is a kubeconfig, which holds credentials as a Secret does.
_DROPPED = {
    ("", "Secret"),
    ("", "Config"),
    # An API server's error, as `curl` saves it in place of a dump.
    ("", "Status"),
    ("kustomize.config.k8s.io", "Kustomization"),
    ("kustomize.config.k8s.io", "Component"),
}
# A cluster has one of each for every pod with a disk, and they are seldom read twice.
_KEPT_AS_TEXT = {("", "PersistentVolume"), ("", "PersistentVolumeClaim")}
# A third of the time that a named tuple's own constructor takes.
_make_key: Callable[[tuple[str, ...]], ObjectKey] = partial(tuple.__new__, ObjectKey)


class ObjectCollector:
    """Gathers the documents of one load, so that the names it makes up are unique in it."""

    def __init__(self, namespace: str) -> None:
        self.documents: list[Document] = []
        # Their content is never kept, but a file that holds only Secrets is not empty.
        self.secrets = 0
        self._namespace = namespace
        self._unnamed: Counter[str] = Counter()

    def add(self, value: Any, source: Source, address: FieldPath) -> None:
        """Take an object or a list of them. Pass over anything else, such as Helm values."""
        if type(value) is PodParts:
            self._add_pods([value], source, [address])
        elif type(value) is list:
            for index, entry in enumerate(value):
                self.add(entry, source, (*address, index))
        if type(value) is not dict:
            return
        kind, version = value.get("kind"), value.get("apiVersion")
        if type(value.get("items")) is list and str(kind or "List").endswith("List"):
            self._add_items(value, source, address)
        elif kind and version and type(kind) is str and type(version) is str:
            # An empty list may have no items at all. Unlike an AllowList, say, it has no name.
            if not kind.endswith("List") or value_at(value, ("metadata", "name")):
                self._add_object(value, source, address)
        elif problem := _missing_type(value):
            raise _error(source, address, problem)

    def _add_items(self, listing: Json, source: Source, address: FieldPath) -> None:
        # The items of a typed list, such as a PodList, leave their type out.
        kind = str(listing.get("kind", "")).removesuffix("List")
        implied = {"apiVersion": listing.get("apiVersion", ""), "kind": kind}
        addresses = zip(*map(repeat, (*address, "items")), count())
        for type_, run in groupby(listing["items"], type):
            if type_ is PodParts:
                self._add_pods(list(run), source, addresses)
            elif type_ is StorageText:
                self.documents += map(self._storage, run, repeat(source), addresses)
            else:
                for item in run:
                    if kind and type_ is dict and not ("kind" in item and "apiVersion" in item):
                        item = implied | item
                    self.add(item, source, next(addresses))

    def _storage(self, item: StorageText, source: Source, address: FieldPath) -> Document:
        metadata = item.metadata
        is_claim = item.kind == "PersistentVolumeClaim"
        namespace = (metadata.namespace or self._namespace) if is_claim else ""
        return Document(
            _make_key(("", item.kind, namespace, metadata.name)), item.text, source, address
        )

    def _add_pods(
        self, pods: list[PodParts], source: Source, addresses: Iterable[FieldPath]
    ) -> None:
        """It takes one address for each pod. There may be 150,000, so `map` does the looping."""
        keys = map(_make_key, [("", "Pod", pod.texts.namespace, pod.name) for pod in pods])
        self.documents += map(Document, keys, pods, repeat(source), addresses)

    def _add_object(self, body: Json, source: Source, address: FieldPath) -> None:
        group, kind = body["apiVersion"].rpartition("/")[0], body["kind"]
        if (group, kind) in _DROPPED:
            self.secrets += kind == "Secret"
            return
        if meant := _misspelt(group, kind):
            raise _error(source, (*address, "kind"), f"there is no kind {kind!r}: write {meant}")
        metadata = body.get("metadata")
        if type(metadata) is not dict:
            metadata = {}
        name, namespace = metadata.get("name", ""), metadata.get("namespace", "")
        if type(items := body.get("items")) is list:
            if name == "":
                raise _error(source, (*address, "kind"), f"{kind!r} cannot hold items: write List")
            # They were read as those of a List, before the kind was known.
            body = body | {"items": list(map(_whole, items))}
        if (group, kind) in CLUSTER_SCOPED:
            namespace = ""
        elif namespace == "":
            namespace = self._namespace
        if (group, kind) == ("", "ConfigMap") and name != PRIORITY_EXPANDER:
            kept = {key: metadata[key] for key in ("name", "namespace", "uid") if key in metadata}
            body = {"apiVersion": body["apiVersion"], "kind": kind, "metadata": kept}
        if name == "":
            name = self._made_up_name(body, metadata.get("generateName"))
        key = _make_key((group, kind, _printable(namespace), _printable(name)))
        is_text = (group, kind) in _KEPT_AS_TEXT and metadata.get("uid")
        content = msgspec.json.encode(body) if is_text else body
        self.documents.append(Document(key, content, source, address))

    def _made_up_name(self, body: Json, prefix: Any) -> str:
        """Depends on the object's content, so that the order of files does not matter."""
        if body["kind"] == _SCHEDULER_CONFIGURATION:
            return "kube-scheduler"
        content = json.dumps(body, sort_keys=True)
        self._unnamed[content] += 1
        digest = hashlib.sha256(f"{self._unnamed[content]}{content}".encode()).digest()
        suffix = "".join(SUFFIX_LETTERS[byte % len(SUFFIX_LETTERS)] for byte in digest[:5])
        return f"{_printable(prefix)[:58]}{suffix}" if prefix else f"<unnamed-{suffix}>"


def _whole(item: Any) -> Any:
    if type(item) is StorageText:
        return msgspec.json.decode(item.text)
    return item.joined() if type(item) is PodParts else item


def _error(source: Source, address: FieldPath, problem: str) -> InputError:
    line = source.line(address)
    return InputError(f"{source.name}{f':{line}' if line else ''}: {problem}")


@lru_cache(maxsize=1024)
def _misspelt(group: str, kind: str) -> str | None:
    """The kind that was evidently meant. Passed over as unknown, its pods would just be missing."""
    names = {known.name.lower(): known.name for known in BUILT_IN + CUSTOM if known.group == group}
    if kind in _PLACEMENT_KINDS:
        return None
    typed = unicodedata.normalize("NFKC", kind[:100]).lower().strip(" .")
    # Operators have kinds a few letters apart, such as KafkaConnect and KafkaConnector.
    likeness = 0.8 if any(known.group == group for known in BUILT_IN) else 1
    return next((names[n] for n in difflib.get_close_matches(typed, names, 1, likeness)), None)


def _printable(value: Any) -> str:
    return value if type(value) is str else json.dumps(value)[:253]


def _missing_type(value: Json) -> str | None:
    """What is wrong, if this was evidently meant as an object."""
    kind = value.get("kind")
    if "metadata" not in value and "spec" not in value:
        return None
    if type(kind) is str and kind:
        return f"this {kind} has no apiVersion" if kind in _PLACEMENT_KINDS else None
    if "apiVersion" in value or ("metadata" in value and "spec" in value):
        return "this object has no kind"
    return None
