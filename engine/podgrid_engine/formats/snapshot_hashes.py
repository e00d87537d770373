"""Aliases for the hashes that controllers put in labels and names.

A pod-template-hash is computed from the whole template, env values and all, so it would let a
snapshot's reader test guesses. Each hash is replaced by an alias wherever it stands. The snapshot
holds the real ones encrypted, and whoever has its key sees the names that the cluster has.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from hashlib import shake_256
from operator import xor
from typing import Any

import msgspec
from msgspec import structs

from podgrid_engine.formats.snapshot_key import SnapshotKey, find_key
from podgrid_engine.model.chance import SUFFIX_LETTERS
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.paths import Json
from podgrid_engine.model.pod_parts import PodParts, PodTexts

Renames = Mapping[bytes, bytes]

# Annotations of a snapshot's List.
KEY_ID = "podgrid.io/key-id"
HASHES = "podgrid.io/hashes"

# In compact JSON, a label, an annotation or a status field whose name says that it holds a hash.
_HASH_FIELD = re.compile(
    rb"((?:revision|Revision|[Hh]ash|[Cc]hecksum|[Dd]igest|md5|sha256|stableRS|config\.mirror)"
    rb'[^"]*)":"([^"]+)"'
)
_HASH = re.compile(f"[0-9a-f]{{6,}}|[{SUFFIX_LETTERS}]{{6,}}|[0-9A-Za-z]{{16,}}".encode())
_WORD_BREAKS = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256))
# The API server cuts a generateName to this length before it appends five letters.
_LONGEST_PREFIX = 58
_ALIAS_LENGTH = 10
_ALIAS = re.compile(f"[{SUFFIX_LETTERS}]{{{_ALIAS_LENGTH}}}".encode())
_LETTER_OF_BYTE = bytes(ord(SUFFIX_LETTERS[byte % len(SUFFIX_LETTERS)]) for byte in range(256))
# A hash is replaced only where it follows one of these.
_LEADS = '"-._'
# This turns each lead into a dash, each letter that an alias can have into an x, and the rest into
# spaces. Searching such an outline is several times quicker than a regular expression.
_OUTLINES = bytes(
    ord("-" if each in _LEADS else "x" if each in SUFFIX_LETTERS else " ")
    for each in map(chr, range(256))
)
_ALIAS_OUTLINE = b"-" + b"x" * _ALIAS_LENGTH


def real_hashes(annotations: Json) -> Renames:
    """The hash of each alias. Empty unless these are of a snapshot whose key is here."""
    if annotations.get(HASHES) and (key := key_of(annotations)):
        return unsealed(str(annotations[HASHES]), key)
    return {}


def with_real_hashes(documents: list[Document], annotations: Json) -> list[Document]:
    """The objects of a List, with the real hashes if it is a snapshot whose key is here."""
    hashes = real_hashes(annotations)
    return list(map(renamer(hashes), documents)) if hashes else documents


def key_of(annotations: Json) -> SnapshotKey | None:
    """The key that a snapshot was made with, if this machine has it."""
    key = find_key()
    return key if key and key.id == annotations.get(KEY_ID) else None


def hashes_in(text: bytes) -> Iterator[bytes]:
    """Each hash in an object's JSON."""
    for field, value in _HASH_FIELD.findall(text):
        # A StatefulSet's revision starts with its name.
        words = _words(value)[-1:] if field.lower().startswith(b"revision") else _words(value)
        yield from filter(_HASH.fullmatch, words)


def likely_hashes(aliased: Any, written: Any, field: str = "") -> Iterator[tuple[bytes, bytes]]:
    """Each alias, with the hash that a manifest has in the same field."""
    if type(aliased) is dict and type(written) is dict:
        for name in aliased.keys() & written.keys():
            yield from likely_hashes(aliased[name], written[name], name)
    elif type(aliased) is list and type(written) is list:
        for first, last in zip(aliased, written, strict=False):
            yield from likely_hashes(first, last)
    elif type(aliased) is str and type(written) is str and aliased != written:
        hashes = set(hashes_in(msgspec.json.encode({field: written})))
        words = zip(_words(aliased.encode()), _words(written.encode()), strict=False)
        yield from (pair for pair in words if _ALIAS.fullmatch(pair[0]) and pair[1] in hashes)


def cut_hash(metadata: Json) -> bytes | None:
    """The last word of a pod's name, if a long prefix was cut within its ReplicaSet's hash."""
    prefix = str(metadata.get("generateName", ""))
    stem, _, last = prefix.removesuffix("-").rpartition("-")
    if len(stem) + 1 < _LONGEST_PREFIX < len(prefix) and _HASH.fullmatch(last.encode()):
        return str(metadata.get("name", "")).rpartition("-")[2].encode()
    return None


def aliases_for(hashes: Iterable[bytes], key: SnapshotKey) -> Renames:
    return {each: _alias(each, key) for each in hashes}


def sealed(aliases: Renames, key: SnapshotKey) -> str:
    """Each alias with its hash, encrypted. Being a keyed digest of it, the alias is the nonce."""
    entries = (
        f"{alias.decode()}:{_crypt(real.ljust(_ALIAS_LENGTH), alias, key).hex()}"
        for real, alias in aliases.items()
    )
    return " ".join(sorted(entries))


def unsealed(text: str, key: SnapshotKey) -> Renames:
    """The hash of each alias. An entry that was altered is passed over."""
    hashes = {}
    for name, cipher in re.findall(r"([0-9a-z]+):((?:[0-9a-f]{2})+)", text):
        real = _crypt(bytes.fromhex(cipher), alias := name.encode(), key).rstrip()
        if real.isalnum() and _alias(real, key) == alias:
            hashes[alias] = real
    return hashes


def renamed(text: bytes, aliases: Renames) -> bytes:
    """JSON with an alias in place of each hash. A name may stand without its quotes."""
    for word in sorted(aliases.keys() & _words(text), key=len, reverse=True):
        for lead in map(str.encode, _LEADS):
            text = text.replace(lead + word, lead + aliases[word])
    return text


def restored(hashes: Renames, text: bytes) -> bytes:
    """JSON, or any piece of it, with the hash in place of each alias. It undoes `renamed`."""
    if not hashes:
        return text
    *gaps, _ = text.translate(_OUTLINES).split(_ALIAS_OUTLINE)
    if not gaps:
        return text
    pieces: list[bytes] = []
    end = 0
    for gap in gaps:
        start = end + len(gap) + 1
        word = text[start : start + _ALIAS_LENGTH]
        pieces += text[end:start], hashes.get(word, word)
        end = start + _ALIAS_LENGTH
    pieces.append(text[end:])
    return b"".join(pieces)


def renamer(hashes: Renames) -> Callable[[Document], Document]:
    """A function that puts the hash in place of each alias throughout a document."""
    shared = cache(partial(restored, hashes))

    def in_name(name: str) -> str:
        return restored(hashes, f'"{name}'.encode())[1:].decode()

    @cache
    def in_texts(texts: PodTexts) -> PodTexts:
        namespace, *parts = structs.astuple(texts)
        return PodTexts(in_name(namespace), *map(shared, parts))

    def rename(document: Document) -> Document:
        content, (group, kind, namespace, name) = document.content, document.key
        key = ObjectKey(group, kind, in_name(namespace), in_name(name))
        if isinstance(content, PodParts):
            content = structs.replace(
                content,
                name=key.name,
                # A static pod's uid is its hash.
                uid=in_name(content.uid),
                node=in_name(content.node),
                status=shared(content.status),
                texts=in_texts(content.texts),
            )
        elif isinstance(content, bytes):
            content = restored(hashes, content)
        elif (new := restored(hashes, old := msgspec.json.encode(content))) != old:
            content = msgspec.json.decode(new)
        return structs.replace(document, key=key, content=content)

    return rename


def _words(text: bytes) -> list[bytes]:
    return text.translate(_WORD_BREAKS).split()


def _alias(real: bytes, key: SnapshotKey) -> bytes:
    return key.digest("alias", real.decode())[:_ALIAS_LENGTH].translate(_LETTER_OF_BYTE)


def _crypt(text: bytes, alias: bytes, key: SnapshotKey) -> bytes:
    pad = shake_256(key.digest("pad", alias.decode())).digest(len(text))
    return bytes(map(xor, text, pad))
