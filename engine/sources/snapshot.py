"""A cluster as a plain List that holds only what placement needs, one object to a line."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from operator import attrgetter

import msgspec

from podgrid.engine.admission.template_parts import pick, whole
from podgrid.engine.model.document import Document
from podgrid.engine.model.inventory import Inventory
from podgrid.engine.model.paths import Json, with_value
from podgrid.engine.model.pod_parts import PodParts
from podgrid.engine.sources.items import ItemDecoder
from podgrid.engine.sources.kinds import BUILT_IN, CUSTOM
from podgrid.engine.sources.mappings import mapped_fields
from podgrid.engine.sources.pod_lines import pod_line
from podgrid.engine.sources.stripping import strip_built_in, strip_custom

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


def snapshot(inventory: Inventory) -> bytes:
    annotations = {
        _TITLE: inventory.title,
        _SERVER_VERSION: inventory.server_version or "",
        _LISTED_KINDS: "\n".join(sorted(inventory.listed_kinds)),
        _ASSUMPTIONS: "\n".join(" ".join(text.splitlines()) for text in inventory.assumptions),
    }
    header = {"apiVersion": "v1", "kind": "List", "metadata": {"annotations": annotations}}
    # Encoded one at a time, so that the stripped copies are never all in memory.
    decoder = ItemDecoder()
    lines = b",\n".join(_line(body, decoder) for body in _stripped(inventory))
    return b'%b,"items":[\n%b\n]}\n' % (msgspec.json.encode(header)[:-1], lines)


def snapshot_title(annotations: Json) -> str:
    """Empty for a List that is no snapshot."""
    return str(annotations.get(_TITLE, ""))


def with_snapshot_facts(inventory: Inventory, annotations: Json) -> Inventory:
    """Restore what a snapshot knew about its cluster, from the annotations of its List."""
    version, kinds, assumptions = (
        str(annotations.get(key, "")) for key in (_SERVER_VERSION, _LISTED_KINDS, _ASSUMPTIONS)
    )
    return replace(
        inventory,
        server_version=inventory.server_version or version or None,
        listed_kinds=inventory.listed_kinds.union(kinds.splitlines()),
        assumptions=tuple(dict.fromkeys((*inventory.assumptions, *assumptions.splitlines()))),
    )


def needed_parts(
    document: Document, mapped: Mapping[tuple[str, str], frozenset[str]]
) -> Json | None:
    """All of an object that can affect placement. None for a kind that cannot."""
    kind = document.key[:2]
    if kind in _PLAIN:
        return strip_built_in(_named(document))
    if kind in _CUSTOM or kind in mapped:
        return strip_custom(_named(document), mapped.get(kind, frozenset()))
    if document.key.kind == "KubeSchedulerConfiguration":
        configuration: Json = pick(document.body, _SCHEDULER_CONFIGURATION)
        return configuration
    return document.body if document.key.group == "podgrid.io" else None


def _line(body: Json, decoder: ItemDecoder) -> bytes:
    pod = decoder.shrink(body)
    line = pod_line(pod) if type(pod) is PodParts else None
    # Items that start alike are read in batches.
    return line or msgspec.json.encode({"apiVersion": body["apiVersion"], **body})


def _stripped(inventory: Inventory) -> Iterator[Json]:
    mapped = mapped_fields(inventory.documents.values())
    for latest in sorted(inventory.documents.values(), key=attrgetter("key")):
        # An object that is given twice reads back as a baseline and its replacement.
        for document in filter(None, (latest.baseline, latest)):
            if body := needed_parts(document, mapped):
                yield body


def _named(document: Document) -> Json:
    """With the name and namespace that loading gave it, if it had none."""
    body, metadata = document.body, document.body.get("metadata")
    if type(metadata) is dict:
        if document.key.namespace and not metadata.get("namespace"):
            body = with_value(body, ("metadata", "namespace"), document.key.namespace)
        if metadata.get("generateName") and not metadata.get("name"):
            body = with_value(body, ("metadata", "name"), document.key.name)
    return body
