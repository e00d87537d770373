"""The generated clusters as files, kept in ~/.cache/podgrid-benchmarks."""

import hashlib
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import msgspec
import yaml

from podgrid.engine.sources.loading import SourceSpec, load
from podgrid.engine.sources.snapshot import snapshot
from tests.benchmarks import clusters, pods

CACHE = Path.home() / ".cache" / "podgrid-benchmarks"
_SOURCES = Path(__file__).parents[2] / "engine" / "sources"
# Since a file was last used.
_KEPT_SECONDS = 30 * 86400


def json_dump(size):
    """As `kubectl get -A -o json` prints it."""
    return _cached(size, "dump.json", _write_json)


def yaml_dump(size):
    return _cached(size, "dump.yaml", _write_yaml)


def snapshot_file(size):
    json_dump(size)
    makers = [_SOURCES / name for name in ("snapshot.py", "stripping.py", "items.py")]
    return _cached(size, "snapshot.json", _write_snapshot, makers)


def inventory_of(size):
    return load(SourceSpec((str(snapshot_file(size)),)))


def _cached(size, name, write, makers=()):
    code = b"".join(Path(each).read_bytes() for each in (clusters.__file__, pods.__file__, *makers))
    stem = f"{size.nodes}-nodes-{size.pods}-pods"
    path = CACHE / f"{stem}-{hashlib.sha256(code).hexdigest()[:8]}-{name}"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        # Another checkout may be using another version's file.
        for other in CACHE.glob(f"{stem}-*"):
            if time.time() - other.stat().st_mtime > _KEPT_SECONDS:
                other.unlink(missing_ok=True)
        # In a process of its own, so that it adds nothing to the row's memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(_write_whole, write, size, path).result()
    path.touch()
    return path


def _write_whole(write, size, path):
    draft = path.with_suffix(f".{multiprocessing.current_process().pid}")
    with draft.open("wb") as stream:
        write(size, stream)
    draft.replace(path)


def _write_json(size, stream):
    stream.write(b'{\n    "apiVersion": "v1",\n    "items": [')
    for number, body in enumerate(clusters.cluster_objects(size)):
        text = msgspec.json.format(msgspec.json.encode(body, order="sorted"), indent=4)
        stream.write((b"," * bool(number) + b"\n" + text).replace(b"\n", b"\n        "))
    stream.write(b'\n    ],\n    "kind": "List"\n}\n')


def _write_yaml(size, stream):
    stream.write(b"apiVersion: v1\nitems:\n")
    for body in clusters.cluster_objects(size):
        # A copy that shares nothing is written without aliases.
        unshared = msgspec.json.decode(msgspec.json.encode(body))
        stream.write(yaml.dump([unshared], Dumper=yaml.CSafeDumper).encode())
    stream.write(b"kind: List\n")


def _write_snapshot(size, stream):
    stream.write(snapshot(load(SourceSpec((str(json_dump(size)),)))))
