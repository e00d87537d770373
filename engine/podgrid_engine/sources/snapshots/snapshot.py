"""A cluster as a plain List that holds only what placement needs, one object to a line."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from podgrid_engine.admission.settings_digest import stripped_with_digests
from podgrid_engine.cluster.snapshot_digests import (
    compared_with_keyed,
    with_keyed_digests,
    with_unkeyed_completed,
)
from podgrid_engine.formats.items import ItemDecoder
from podgrid_engine.formats.pod_lines import pod_line
from podgrid_engine.formats.snapshot_hashes import (
    HASHES,
    KEY_ID,
    Renames,
    aliases_for,
    cut_hash,
    hashes_in,
    key_of,
    renamed,
    sealed,
)
from podgrid_engine.formats.snapshot_key import SnapshotKey, own_key
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.kinds import BUILT_IN, CUSTOM
from podgrid_engine.model.paths import Json, with_value
from podgrid_engine.model.pod_parts import PodParts
from podgrid_engine.model.template_parts import pick, whole
from podgrid_engine.sources.mappings import mapped_fields
from podgrid_engine.sources.snapshots.custom_shapes import CUSTOM_FIELDS
from podgrid_engine.sources.snapshots.device_shapes import DEVICE_SHAPES
from podgrid_engine.sources.snapshots.kept_fields import Fields
from podgrid_engine.sources.snapshots.stripping import strip_built_in, strip_custom

_TITLE = "podgrid.io/title"
_SERVER_VERSION = "podgrid.io/server-version"
_LISTED_KINDS = "podgrid.io/listed-kinds"
_ASSUMPTIONS = "podgrid.io/assumptions"

_PLAIN = {kind[:2] for kind in BUILT_IN} | {("", "ConfigMap")}
_CUSTOM = {kind[:2] for kind in CUSTOM}
_SCHEDULER_CONFIGURATION = {
    **whole("apiVersion kind profiles percentageOfNodesToScore"),
    "extenders": whole("urlPrefix filterVerb prioritizeVerb weight managedResources ignorable"),
}


def snapshot(inventory: Inventory, key: SnapshotKey | None = None) -> bytes:
    """With the user's own key, unless another is given."""
    key = key or own_key()
    lines, aliases = _lines(inventory, key)
    return annotated_list(inventory, lines, {KEY_ID: key.id, HASHES: sealed(aliases, key)})


def annotated_list(inventory: Inventory, lines: Iterable[bytes], more: Json) -> bytes:
    """A List of these objects, whose annotations tell what is known of their cluster."""
    annotations = {
        _TITLE: inventory.title,
        _SERVER_VERSION: inventory.server_version or "",
        _LISTED_KINDS: "\n".join(sorted(inventory.listed_kinds)),
        _ASSUMPTIONS: "\n".join(" ".join(text.splitlines()) for text in inventory.assumptions),
        **more,
    }
    header = {"apiVersion": "v1", "kind": "List", "metadata": {"annotations": annotations}}
    return b'%b,"items":[\n%b\n]}\n' % (msgspec.json.encode(header)[:-1], b",\n".join(lines))


def snapshot_title(annotations: Json) -> str:
    """Empty for a List that is no snapshot."""
    return str(annotations.get(_TITLE, ""))


def with_snapshot_facts(inventory: Inventory, annotations: Json) -> Inventory:
    """Restore what a snapshot knew about its cluster, from the annotations of its List."""
    version, kinds, assumptions = (
        str(annotations.get(key, "")) for key in (_SERVER_VERSION, _LISTED_KINDS, _ASSUMPTIONS)
    )
    if annotations.get(HASHES) and not key_of(annotations):
        assumptions += (
            f"\nThe snapshot's key ({annotations.get(KEY_ID)}) is not here, so the hashes in the "
            "names of its pods and ReplicaSets differ from the cluster's."
        )
    notes = filter(None, assumptions.splitlines())
    return replace(
        inventory,
        server_version=inventory.server_version or version or None,
        listed_kinds=inventory.listed_kinds.union(kinds.splitlines()),
        assumptions=tuple(dict.fromkeys((*inventory.assumptions, *notes))),
    )


def compared_with_snapshots(inventory: Inventory, lists: Mapping[str, Json]) -> Inventory:
    """Make each object that was given twice comparable, though a snapshot stripped one version.

    `lists` has the annotations of each source's List, by the source's name.
    """
    if not any(_TITLE in each for each in lists.values()):
        return inventory
    unkeyed = {name for name, each in lists.items() if _TITLE in each and KEY_ID not in each}
    twice = [each for each in inventory.documents.values() if each.baseline]
    completed = {
        each.key: with_unkeyed_completed(each)
        for each in twice
        if each.key.is_custom and each.baseline and each.baseline.source.name in unkeyed
    }
    if completed:
        inventory = replace(inventory, documents={**inventory.documents, **completed})
    aliased = {name for name, each in lists.items() if each.get(HASHES) and not key_of(each)}
    return compared_with_keyed(inventory, twice, aliased)


def needed_parts(document: Document, mapped: Mapping[tuple[str, str], Fields]) -> Json | None:
    """All of an object that can affect placement. None for a kind that cannot."""
    kind = document.key[:2]
    if kind in _PLAIN:
        return strip_built_in(_named(document))
    if kind in DEVICE_SHAPES:
        devices: Json = pick(_named(document), DEVICE_SHAPES[kind])
        return devices
    if kind in _CUSTOM or kind in mapped:
        stripped = strip_custom(_named(document), mapped.get(kind) or CUSTOM_FIELDS.get(kind, {}))
        return stripped_with_digests(stripped, document.body)
    if document.key.kind == "KubeSchedulerConfiguration":
        configuration: Json = pick(document.body, _SCHEDULER_CONFIGURATION)
        return configuration
    return document.body if document.key.group == "podgrid.io" else None


def _lines(inventory: Inventory, key: SnapshotKey) -> tuple[list[bytes], Renames]:
    """The objects in order, and the alias that each hash has in them."""
    decoder = ItemDecoder()
    lines: list[tuple[ObjectKey, bytes]] = []
    hashes: set[bytes] = set()
    # Tabs mark off what a pod shares with its replicas, which is then searched only once.
    search = lru_cache(maxsize=1024)(lambda part: set(hashes_in(part)))
    # Encoded one at a time, so that the stripped copies are never all in memory.
    for document, body in _stripped(inventory):
        line = _line(with_keyed_digests(body, document, key), decoder)
        hashes.update(*map(search, line.split(b"\t")))
        if document.key.kind == "Pod" and (word := cut_hash(body["metadata"])):
            hashes.add(word)
        lines.append((document.key, line))
    aliases = aliases_for(hashes, key)
    # The order of the real names would tell which of two hashes is the greater.
    lines.sort(key=lambda each: (each[0][:3], renamed(each[0].name.encode(), aliases)))
    rename = lru_cache(maxsize=1024)(lambda part: renamed(part, aliases))
    return [b"\t".join(map(rename, line.split(b"\t"))) for _, line in lines], aliases


def _line(body: Json, decoder: ItemDecoder) -> bytes:
    pod = decoder.shrink(body)
    line = pod_line(pod) if type(pod) is PodParts else None
    # Items that start alike are read in batches.
    return line or msgspec.json.encode({"apiVersion": body["apiVersion"], **body})


def _stripped(inventory: Inventory) -> Iterator[tuple[Document, Json]]:
    mapped = mapped_fields(inventory.documents.values())
    for latest in inventory.documents.values():
        # An object that is given twice reads back as a baseline and its replacement.
        for document in filter(None, (latest.baseline, latest)):
            if body := needed_parts(document, mapped):
                yield document, body


def _named(document: Document) -> Json:
    """With the name and namespace that loading gave it, if it had none."""
    body, metadata = document.body, document.body.get("metadata")
    if type(metadata) is dict:
        if document.key.namespace and not metadata.get("namespace"):
            body = with_value(body, ("metadata", "namespace"), document.key.namespace)
        if metadata.get("generateName") and not metadata.get("name"):
            body = with_value(body, ("metadata", "name"), document.key.name)
    return body
