"""A snapshot that is read in batches gives what the same one gives when it is read whole."""

import json
import re
from random import Random

import pytest

from podgrid_engine.formats import json_dump, text_source
from podgrid_engine.formats.manifests import documents_from
from podgrid_engine.formats.snapshot_hashes import HASHES, renamed, restored
from podgrid_engine.model.document import Generated
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.sources.loading import SourceSpec, load
from podgrid_engine.sources.snapshots.snapshot import snapshot
from podgrid_engine.support import shortcuts
from tests.benchmarks.clusters import Size
from tests.benchmarks.ordinary import ordinary_objects

# AKS names a node after a number that one of its labels may repeat.
NODE, NODE_HASH = "aks-pool-12345678-vmss0", "12345678"
LAYOUTS = {
    "as written": lambda text: text,
    "indented": lambda text: json.dumps(json.loads(text), indent=1).encode(),
    "items first": lambda text: json.dumps(json.loads(text), sort_keys=True).encode(),
    "CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "one pod edited": lambda text: text.replace(b'\t"name":', b'\t"generation":2,"name":', 1),
}


@pytest.fixture(scope="module")
def cluster():
    text = json.dumps(list(ordinary_objects(Size(nodes=6, pods=90)))).replace("node-0001", NODE)
    bodies = json.loads(text)
    for each in bodies:
        if each["metadata"]["name"] == NODE:
            each["metadata"]["labels"]["example.com/pool-hash"] = NODE_HASH
    return Inventory().overlaid(documents_from(bodies, Generated("test"), "default"))


@pytest.fixture
def in_batches(monkeypatch):
    monkeypatch.setattr(text_source, "LONGEST_WRITTEN", 100)
    monkeypatch.setattr(json_dump, "BATCH_BYTES", 5000)


def read(path):
    inventory = load(SourceSpec((str(path),)))
    documents = list(inventory.documents.values())
    lines = [each.line() for each in documents[::15]]
    return [(each.key, each.address, each.body) for each in documents], lines, inventory.assumptions


@pytest.mark.parametrize("layout", LAYOUTS)
def test_batches_give_the_real_names_in_any_layout(cluster, layout, tmp_path, request):
    text = snapshot(cluster)
    assert NODE_HASH.encode() not in text
    (path := tmp_path / "snapshot.json").write_bytes(LAYOUTS[layout](text))
    whole = read(path)
    assert {key for key, _, _ in whole[0]} == cluster.documents.keys()
    assert NODE in {body["spec"]["nodeName"] for key, _, body in whole[0] if key.kind == "Pod"}
    request.getfixturevalue("in_batches")
    assert read(path) == whole
    with shortcuts.disabled():
        assert read(path) == whole


def test_hashes_that_fill_more_than_a_batch_are_restored_in_the_text(cluster, monkeypatch):
    monkeypatch.setattr(json_dump, "BATCH_BYTES", 100)
    (listing,) = json_dump.JsonDump(snapshot(cluster)).documents(lambda _: None)
    assert HASHES not in listing["metadata"]["annotations"]
    assert NODE in {each["metadata"]["name"] for each in listing["items"] if type(each) is dict}


def test_restoring_undoes_renaming_and_does_what_a_plain_search_does():
    random, hashes = Random(0), {b"bcdfghjklm": b"5d8f7c6b9d", b"xxxxxxxxxx": b"abc123"}
    aliases = {real: alias for alias, real in hashes.items()}
    pattern = re.compile(rb'(?<=["\-._])(?:%b)' % b"|".join(hashes))
    others = [b"x", "é".encode(), b"a", b"-", b"-", b".", b"_", b" ", b'"']
    for _ in range(500):
        aliased = b"".join(random.choices([*hashes, *others], k=8))
        assert restored(hashes, aliased) == pattern.sub(lambda found: hashes[found[0]], aliased)
        real = b"".join(random.choices([*aliases, *others], k=8))
        assert restored(hashes, renamed(real, aliases)) == real
