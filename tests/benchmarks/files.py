"""The generated clusters as files, kept in ~/.cache/podgrid-benchmarks."""

import hashlib
import multiprocessing
import os
import re
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, lru_cache
from io import BytesIO
from pathlib import Path

import msgspec

from podgrid_engine.formats.manifests import documents_from
from podgrid_engine.formats.snapshot_key import KEY_VARIABLE
from podgrid_engine.formats.yaml_scalars import resolve
from podgrid_engine.model.document import Generated
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.sources.loading import SourceSpec, load
from podgrid_engine.sources.snapshots.snapshot import snapshot
from podgrid_engine.support.collector import collector_paused
from tests.benchmarks import clusters, ordinary, pods

CACHE = Path.home() / ".cache" / "podgrid-benchmarks"
# Since a file was last used.
_KEPT_SECONDS = 30 * 86400
# The snapshots are written and opened with this key, and the user's own is left alone.
os.environ[KEY_VARIABLE] = "5e" * 32


def json_dump(size):
    """As `kubectl get -A -o json` prints it."""
    return _cached(size, "dump.json", _write_json)


def yaml_dump(size):
    return _cached(size, "dump.yaml", _write_yaml)


def snapshot_file(size):
    return _cached(size, "snapshot.json", _write_snapshot, _small_snapshot())


@cache
def _small_snapshot():
    """It stands for the format, so that large files are made again only if that has changed."""
    _write_snapshot(clusters.Size(nodes=6, pods=180), stream := BytesIO())
    return stream.getvalue()


def inventory_of(size):
    return load(SourceSpec((str(snapshot_file(size)),)))


def _cached(size, name, write, sample=b""):
    generators = (each.__file__ for each in (clusters, ordinary, pods))
    code = b"".join(Path(each).read_bytes() for each in generators) + sample
    stem = f"{size.nodes}-nodes-{size.pods}-pods"
    path = CACHE / f"{stem}-{hashlib.sha256(code).hexdigest()[:8]}-{name}"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        # Another checkout may be using another version's file.
        for other in CACHE.glob(f"{stem}-*"):
            if time.time() - other.stat().st_atime > _KEPT_SECONDS:
                other.unlink(missing_ok=True)
        # In a process of its own, so that it adds nothing to the row's memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(_write_whole, write, size, path).result()
    # A file whose modification time changes is not read again for line numbers.
    os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
    return path


def _write_whole(write, size, path):
    draft = path.with_suffix(f".{multiprocessing.current_process().pid}")
    with draft.open("wb") as stream:
        write(size, stream)
    draft.replace(path)


def _write_json(size, stream):
    stream.write(b'{\n    "apiVersion": "v1",\n    "items": [')
    for number, body in enumerate(ordinary.ordinary_objects(size)):
        text = msgspec.json.format(msgspec.json.encode(body, order="sorted"), indent=4)
        stream.write((b"," * bool(number) + b"\n" + text).replace(b"\n", b"\n        "))
    stream.write(b'\n    ],\n    "kind": "List"\n}\n')


def _write_yaml(size, stream):
    stream.write(b"apiVersion: v1\nitems:\n")
    for body in ordinary.ordinary_objects(size):
        stream.write(block_yaml([body]).encode())
    stream.write(b"kind: List\n")


def block_yaml(value, indent=""):
    """Laid out as kubectl does, for values without long text. PyYAML takes 20 times as long."""
    if type(value) is list:
        return "".join(f"{indent}- {block_yaml(each, indent + '  ').lstrip(' ')}" for each in value)
    if type(value) is not dict:
        return f"{_yaml_word(value)}\n"
    lines = []
    for key, entry in sorted(value.items()):
        if type(entry) in (dict, list) and entry:
            inner = block_yaml(entry, indent + "  " * (type(entry) is dict))
        else:
            inner = None
        lines.append(
            f"{indent}{key}:\n{inner}" if inner else f"{indent}{key}: {_yaml_word(entry)}\n"
        )
    return "".join(lines)


def _yaml_word(value):
    return value if type(value) is str and _is_plain(value) else msgspec.json.encode(value).decode()


@lru_cache(maxsize=4096)
def _is_plain(text):
    return resolve(text) == text and not re.match(r"\d{4}-\d\d-\d\d|:|.*(?:: | #)", text)


def _write_snapshot(size, stream):
    # With its keys in the order in which kubectl prints them.
    bodies = (
        msgspec.json.decode(msgspec.json.encode(body, order="sorted"))
        for body in ordinary.ordinary_objects(size)
    )
    with collector_paused():
        documents = documents_from(bodies, Generated("benchmark"), "default")
        stream.write(snapshot(Inventory(title="benchmark").overlaid(documents)))
