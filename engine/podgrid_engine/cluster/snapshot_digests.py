"""The keyed digest of what a snapshot strips from a template, and how a file is compared with it.

The engine compares templates by a plain digest, which never leaves the machine. When a file lies
on a snapshot, each keyed digest that stands for the file's own values is turned back into the
plain one. Those that are left match nothing, so their workloads roll out.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from podgrid_engine.admission.settings_digest import (
    has_lost_settings,
    places_in_digested_templates,
    settings_digests,
    stored_digests,
    with_digests,
)
from podgrid_engine.admission.template_digest import (
    STRIPPED,
    digest_of_rest,
    stripped_template,
    template_digest,
)
from podgrid_engine.formats.snapshot_hashes import likely_hashes, renamer
from podgrid_engine.formats.snapshot_key import KEY_VARIABLE, SnapshotKey, find_key
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.paths import FieldPath, Json, as_list, as_mapping, value_at, with_value
from podgrid_engine.model.template_parts import (
    CLAIM_METADATA,
    is_steering_annotation,
    needed_of_volume,
)
from podgrid_engine.support.text import listed

_KEYED = re.compile(r"([0-9a-f]{8}):[0-9a-f]{24}")


def with_keyed_digests(body: Json, document: Document, key: SnapshotKey) -> Json:
    """`body` is the document, stripped."""

    def keyed(_: FieldPath, template: Json) -> Any:
        plain = value_at(template, STRIPPED)
        if plain is None or _key_id(template):
            return template
        return with_value(template, STRIPPED, _keyed(str(plain), _holder(document), key))

    if document.key.is_custom and (stored := stored_digests(body)):
        digests = {
            place: each if _KEYED.fullmatch(each) else _keyed(each, document.key, key)
            for place, each in stored.items()
        }
        body = with_digests(body, digests)
    result: Json = body if document.key.kind == "Pod" else _map_templates(body, keyed)
    return result


def compared_with_keyed(
    inventory: Inventory, twice: Sequence[Document], aliased: Collection[str]
) -> Inventory:
    """For these objects with a baseline. It also says where a change would not show.

    `aliased` names the sources whose hashes are still aliases.
    """
    hashes: dict[bytes, bytes] = {}
    unseen: set[ObjectKey] = set()
    for latest in twice:
        if checksums := _assumed_checksums(latest, aliased):
            hashes |= checksums
            unseen.add(latest.key)
    custom = [each.key for each in twice if each.key.is_custom]
    if not (twice := list(filter(_is_keyed, twice))) and not hashes and not custom:
        return inventory
    key, documents = find_key(), dict(inventory.documents.items())
    replica_sets = defaultdict(list)
    for document in documents.values():
        if document.key.kind == "ReplicaSet":
            replica_sets[_holder(document)].append(document.key)
    for latest in twice:
        plain, assumed = _plain_digests(latest, key)
        for each in {latest.key, *replica_sets[latest.key]}:
            documents[each] = _with_plain_digests(documents[each], plain)
        if assumed:
            unseen.add(latest.key)
    lost: set[ObjectKey] = set()
    for each in custom:
        documents[each] = _with_comparable_settings(documents[each], unseen, lost)
    if hashes:
        documents = _with_hashes(documents, hashes)
    notes = (*inventory.assumptions, *_unseen_note(unseen), *_lost_note(lost))
    return replace(inventory, documents=documents, assumptions=notes)


def as_in_snapshot(
    inventory: Inventory, applied: Sequence[Document]
) -> tuple[list[Document], Sequence[str]]:
    """Objects for a snapshot that is loaded already, and a note if a change would not show.

    A template whose stripped fields are the snapshot's is stripped too, and gets its digest.
    """
    documents, unseen = [], set()
    lost: set[ObjectKey] = set()
    for document in applied:
        held, keyed = inventory.documents.get(document.key), {}
        if held and _is_keyed(latest := replace(document, baseline=_versions(held)[0])):
            plain, assumed = _plain_digests(latest, find_key())
            stored = {value_at(each, STRIPPED) for each in _templates(_versions(held)[0]).values()}
            keyed = {rest: digest for digest, rest in plain.items() if digest in stored}
            if assumed:
                unseen.add(document.key)
        elif held and document.key.is_custom:
            document = _with_unchanged_templates(document, _versions(held)[0])
        if held and document.key.is_custom:
            document = _with_settings_as_in(_versions(held)[0], document, unseen, lost)
        documents.append(_with_stored_digests(document, keyed) if keyed else document)
    return documents, (*_unseen_note(unseen), *_lost_note(lost))


def _with_comparable_settings(
    latest: Document, unseen: set[ObjectKey], lost: set[ObjectKey]
) -> Document:
    """The version that a snapshot stripped takes the other's digest for all that is unchanged."""
    first = _versions(latest)[0]
    is_first = stored_digests(first.body) is not None or has_lost_settings(first.body)
    if not is_first and stored_digests(latest.body) is None:
        return latest
    stripped, other = (first, latest) if is_first else (latest, first)
    theirs = settings_digests(other.body)
    same = {place: theirs[place] for place in _unchanged_settings(stripped, other, unseen, lost)}
    if not same:
        return latest
    content = with_digests(stripped.body, settings_digests(stripped.body) | same)
    stripped = replace(stripped, content=content)
    return replace(latest, baseline=stripped) if is_first else stripped


def _with_settings_as_in(
    held: Document, applied: Document, unseen: set[ObjectKey], lost: set[ObjectKey]
) -> Document:
    """The applied version takes the snapshot's digest for all that is unchanged."""
    if not (same := _unchanged_settings(held, applied, unseen, lost)):
        return applied
    stored = settings_digests(held.body)
    digests = {at: each for at, each in settings_digests(applied.body).items() if at not in same}
    digests |= {place: stored[place] for place in same & stored.keys()}
    return replace(applied, content=with_digests(applied.body, digests))


def _unchanged_settings(
    stripped: Document, other: Document, unseen: set[ObjectKey], lost: set[ObjectKey]
) -> set[str]:
    """The places whose settings are the same, or are assumed to be.

    If any is assumed, the object joins `unseen` for lack of the key or `lost` for lack of digests.
    """
    theirs = settings_digests(other.body)
    if has_lost_settings(stripped.body):
        if assumed := theirs.keys() - places_in_digested_templates(stripped.body):
            lost.add(other.key)
        return assumed
    same = set()
    for place, digest in (stored_digests(stripped.body) or {}).items():
        key_id, plain = digest.partition(":")[0], theirs.get(place)
        # Two snapshots with one key can be compared as they are.
        if plain is None or not _KEYED.fullmatch(digest) or plain.startswith(f"{key_id}:"):
            continue
        if (key := find_key()) and key.id == key_id and not _KEYED.fullmatch(plain):
            if _keyed(plain, other.key, key) == digest:
                same.add(place)
        else:
            same.add(place)
            unseen.add(other.key)
    return same


def _with_stored_digests(document: Document, keyed: Mapping[str, str]) -> Document:
    def stripped(_: FieldPath, template: Json) -> Any:
        digest = keyed.get(digest_of_rest(template))
        return with_value(stripped_template(template), STRIPPED, digest) if digest else template

    return replace(document, content=_map_templates(document.body, stripped))


def _with_unchanged_templates(document: Document, held: Document) -> Document:
    stored = _templates(held)

    def unchanged(place: FieldPath, template: Json) -> Any:
        return stored[place] if _stands_for(stored.get(place), template) else template

    return replace(document, content=_map_templates(document.body, unchanged))


def _stands_for(unkeyed: Any, template: Json) -> bool:
    """Whether a custom resource's template, in a snapshot without a key id, was made of this one.

    Its digest leaves out the metadata of ephemeral claims, which is written in full.
    """

    def compared(each: Json) -> tuple[str, list[Any]]:
        volumes = as_list(value_at(each, ("spec", "volumes")))
        bare = with_value(each, ("spec", "volumes"), list(map(needed_of_volume, volumes)) or None)
        claims = (value_at(volume, CLAIM_METADATA) for volume in volumes)
        return template_digest(bare), list(filter(None, claims))

    return bool(value_at(unkeyed, STRIPPED)) and compared(unkeyed) == compared(template)


def with_unkeyed_completed(latest: Document) -> Document:
    """Fill in a baseline from a snapshot without a key id, so that only real changes show.

    It lacks the steering annotations, so a file's count as no change.
    """

    def completed(old: Any, new: Any) -> Any:
        if type(old) is list and type(new) is list:
            return [completed(each, value_at(new, (index,))) for index, each in enumerate(old)]
        if type(old) is not dict or type(new) is not dict:
            return old
        # A template's digest covers them.
        if value_at(old, STRIPPED):
            return new if _stands_for(old, new) else old
        both = {name: completed(entry, new.get(name)) for name, entry in old.items()}
        if steering := _steering({"metadata": new}):
            both["annotations"] = steering | as_mapping(old.get("annotations"))
        return both

    first = _versions(latest)[0]
    content = with_value(
        first.body, ("spec",), completed(first.body.get("spec"), latest.body.get("spec"))
    )
    return replace(latest, baseline=replace(first, content=content))


def _keyed(plain: str, holder: ObjectKey, key: SnapshotKey) -> str:
    """It differs between workloads, or a reader could deploy a guess and compare the digests."""
    return f"{key.id}:{key.digest('template', str(holder), plain).hex()[:24]}"


def _key_id(template: Json) -> str | None:
    found = _KEYED.fullmatch(str(value_at(template, STRIPPED)))
    return found[1] if found else None


def _holder(document: Document) -> ObjectKey:
    """A ReplicaSet's template is compared with its Deployment's."""
    owner = value_at(document.body, ("metadata", "ownerReferences", 0))
    if document.key.kind == "ReplicaSet" and value_at(owner, ("kind",)) == "Deployment":
        return document.key._replace(kind="Deployment", name=str(owner.get("name")))
    return document.key


def _versions(latest: Document) -> list[Document]:
    return [latest.baseline, latest] if latest.baseline else [latest]


def _is_keyed(latest: Document) -> bool:
    return latest.key.kind != "Pod" and any(
        _key_id(template) for each in _versions(latest) for template in _templates(each).values()
    )


def _plain_digests(latest: Document, key: SnapshotKey | None) -> tuple[dict[str, str], bool]:
    """The plain digest for each keyed one, and whether any was assumed for lack of its key."""
    first, last = map(_templates, _versions(latest))
    plain, assumed = {}, False
    for place in first.keys() & last.keys():
        # Two snapshots with one key can be compared as they are.
        if _key_id(first[place]) == _key_id(last[place]):
            continue
        stripped, other = sorted((first[place], last[place]), key=lambda each: not _key_id(each))
        if not (rest := digest_of_rest(other)):
            continue
        if key and key.id == _key_id(stripped) and not _key_id(other):
            plain[_keyed(rest, _holder(latest), key)] = rest
        elif _steering(stripped) == _steering(other):
            plain[value_at(stripped, STRIPPED)], assumed = rest, True
    return plain, assumed


def _steering(template: Json) -> Json:
    """The digest covers these annotations, but a change in them shows without it."""
    annotations = as_mapping(value_at(template, ("metadata", "annotations")))
    return {name: text for name, text in annotations.items() if is_steering_annotation(name)}


def _with_plain_digests(document: Document, plain: Mapping[str, str]) -> Document:
    def restored(_: FieldPath, template: Json) -> Any:
        digest = plain.get(str(value_at(template, STRIPPED)))
        return with_value(template, STRIPPED, digest) if digest else template

    return replace(
        document,
        content=_map_templates(document.body, restored),
        baseline=document.baseline and _with_plain_digests(document.baseline, plain),
    )


def _assumed_checksums(latest: Document, aliased: Collection[str]) -> dict[bytes, bytes]:
    """A checksum in a template's label has an alias, which is taken to be the file's checksum."""
    first = _versions(latest)[0]
    if first.source.name not in aliased or latest.source.name in aliased:
        return {}
    return dict(likely_hashes(first.body.get("spec"), latest.body.get("spec")))


def _with_hashes(
    documents: Mapping[ObjectKey, Document], hashes: Mapping[bytes, bytes]
) -> dict[ObjectKey, Document]:
    rename = renamer(hashes)
    renamed = (
        replace(rename(each), baseline=each.baseline and rename(each.baseline))
        for each in documents.values()
    )
    return {each.key: each for each in renamed}


def _unseen_note(unseen: set[ObjectKey]) -> Sequence[str]:
    if not unseen:
        return ()
    return (
        f"A change of env, args or other stripped fields cannot be seen for "
        f"{listed(sorted(map(str, unseen)))}: the snapshot was made with a key that is not here. "
        f"Set {KEY_VARIABLE} to that key.",
    )


def _lost_note(lost: set[ObjectKey]) -> Sequence[str]:
    if not lost:
        return ()
    return (
        f"A change of env or args cannot be seen for {listed(sorted(map(str, lost)))}: "
        "the snapshot has no digest of them. Take a new snapshot.",
    )


def _templates(document: Document) -> dict[FieldPath, Json]:
    found: dict[FieldPath, Json] = {}
    _map_templates(document.body, found.setdefault)
    return found


def _map_templates(
    value: Any, change: Callable[[FieldPath, Json], Any], place: FieldPath = ()
) -> Any:
    """A copy with each pod template changed. In its place, a list's entry goes by its name."""
    if type(value) is list:
        return [
            _map_templates(entry, change, (*place, str(value_at(entry, ("name",), index))))
            for index, entry in enumerate(value)
        ]
    if type(value) is not dict:
        return value
    if place and (value_at(value, STRIPPED) or value_at(value, ("spec", "containers"))):
        return change(place, value)
    return {name: _map_templates(entry, change, (*place, name)) for name, entry in value.items()}
