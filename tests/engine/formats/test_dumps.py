"""Large texts are read piece by piece. That must give what a reading of the whole gives."""

import json
from random import Random

import pytest
import yaml

from podgrid_engine.formats import json_dump, yaml_dump
from podgrid_engine.formats.field_lines import field_lines
from podgrid_engine.formats.json_dump import JsonDump
from podgrid_engine.formats.manifests import documents_from
from podgrid_engine.formats.text_source import WholeJson, WholeYaml
from podgrid_engine.formats.yaml_dump import YamlDump
from podgrid_engine.formats.yaml_output import dump_yaml
from podgrid_engine.formats.yaml_text import IrregularError
from podgrid_engine.model.document import Generated
from podgrid_engine.model.paths import as_list
from podgrid_engine.sources import files
from podgrid_engine.sources.saving import Revision, plan_save, write
from podgrid_engine.support.errors import InputError
from tests.benchmarks.clusters import Size, cluster_objects
from tests.benchmarks.files import block_yaml
from tests.support.sessions import read_paths
from tests.support.shared import SHARED, needs_shared
from tests.support.yaml_samples import STRUCTURES, TRICKY_STRINGS, WORDS

# Its text holds what lies between two items.
NESTING = {
    "apiVersion": "a.example/v1",
    "kind": "Box",
    "metadata": {"name": "Köln", "annotations": {"a": '},{"apiVersion"', "b": "- x\n\ny: z\n"}},
    "spec": [{"apiVersion": "v1", "empty": {}, "none": []} for _ in range(80)],
}
OBJECTS = json.loads(json.dumps([*cluster_objects(Size(3, 30)), NESTING, NESTING | {"kind": "B"}]))
LIST = {"apiVersion": "v1", "items": OBJECTS, "kind": "List", "metadata": {"resourceVersion": ""}}
KUBECTL = yaml.safe_dump(LIST)
INDENTED = KUBECTL.replace("\n ", "\n   ").replace("\n- ", "\n  - ")
COMPACT = json.dumps(LIST, separators=(",", ":"), ensure_ascii=False)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(json_dump, "BATCH_BYTES", 2000)
    monkeypatch.setattr(yaml_dump, "WINDOW_BYTES", 40)


def outcome(reading):
    """The values, and the line of every field."""
    values, lines = reading.documents(lambda share: None), {}
    for index, value in enumerate(values):
        items = value.get("items") if type(value) is dict else None
        roots = [(index, "items", n) for n, item in enumerate(as_list(items)) if item]
        for root in [(index,), *roots] * (value is not None):
            lines[root] = field_lines(reading.fragment(root))
    return repr(values), lines, getattr(reading, "repeats", [])


@pytest.mark.parametrize(
    "text",
    [
        KUBECTL,
        KUBECTL.replace("\n", "\r\n"),
        INDENTED,
        yaml.safe_dump(LIST, width=20),
        yaml.safe_dump_all(OBJECTS),
        "# a\n\n---\n" + "--- # b\n# c\n---\n".join(map(dump_yaml, OBJECTS)),
    ],
    ids=["kubectl", "crlf", "indented", "folded", "documents", "helm"],
)
def test_yaml_in_pieces_reads_as_a_whole(text):
    assert outcome(YamlDump(text.encode())) == outcome(WholeYaml(text.encode()))


@needs_shared
def test_a_real_dump_in_pieces_reads_as_a_whole():
    data = (SHARED / "real-manifests" / "cluster-dump.yaml").read_bytes()
    assert outcome(YamlDump(data)) == outcome(WholeYaml(data))


def test_the_benchmark_writes_the_yaml_that_it_means():
    objects = OBJECTS[:-2]
    assert yaml.safe_load(block_yaml(objects)) == objects


_SAMPLE = """\
apiVersion: v1
items:
- a: b
  c:
    d: "e"
    f:
    - g: 1
      h: |
        i

        j: k
    - l
    - - m
  "n": 'o
    p'
- q:
    r: []
kind: List
---
s:
- t
"""
_SCRAPS = [
    *"[]{}:,-?#|>'\"\n\t %\r",
    *("  ", "\n  ", "\n    ", "- ", "\n- ", ": ", " #", "|+", "\n\n", "---\n", "...\n", "\ufeff"),
    *("&a ", "*a", "<<: ", "!!str ", "items:", "items:\n", "a: ", "c:", "d: null\n", "on: "),
]


def mutated(text, scraps, random):
    for _ in range(random.randint(1, 3)):
        lines, at = text.splitlines(keepends=True), random.randrange(len(text))
        if random.random() < 0.3:
            line = " " * random.choice((0, 0, 1, 2)) + random.choice(lines)[random.choice((0, 2)) :]
            lines.insert(random.randrange(len(lines) + 1), line)
            text = "".join(lines)
        else:
            text = text[:at] + random.choice(scraps) + text[at + random.choice((0, 0, 1, 2)) :]
    return text.encode()


def agreeing(quick, whole, texts):
    """How many of the texts the quick reader takes on."""
    taken = 0
    for text in texts:
        try:
            found = outcome(quick(text))
        except IrregularError:
            continue
        assert found == outcome(whole(text)), text
        taken += 1
    return taken


def test_any_yaml_reads_the_same_or_is_left_to_the_whole_reader():
    random, scraps = Random(0), [*_SCRAPS * 4, *WORDS, *STRUCTURES, *TRICKY_STRINGS]
    texts = (mutated(_SAMPLE, scraps, random) for _ in range(4000))
    assert agreeing(YamlDump, WholeYaml, texts) > 500


def test_nesting_past_the_limit_is_left_to_the_whole_reader():
    text = "".join(f"{' ' * level}a:\n" for level in range(101)) + " " * 101 + "b: c\n"
    with pytest.raises(IrregularError):
        outcome(YamlDump(text.encode()))


@pytest.mark.parametrize(
    "text",
    [
        COMPACT,
        json.dumps(LIST),
        json.dumps(LIST, indent=4),
        "\n\n" + json.dumps(LIST, indent="\t").replace("\n", "\r\n"),
        json.dumps(LIST | {"items": [OBJECTS[0], *(dict(reversed(o.items())) for o in OBJECTS)]}),
    ],
    ids=["compact", "spaced", "kubectl", "crlf", "mixed"],
)
def test_json_in_batches_reads_as_a_whole(text):
    assert outcome(JsonDump(text.encode())) == outcome(WholeJson(text.encode()))


def test_any_json_reads_the_same_or_is_left_to_the_whole_reader(monkeypatch):
    monkeypatch.setattr(json_dump, "BATCH_BYTES", 40)
    items = [{"a": n, "b": [{"a": 0}, {"a": '},{"a"'}] * (n % 2)} for n in range(8)]
    sample, random = json.dumps({"items": items, "kind": "List"}, separators=(",", ":")), Random(0)
    scraps = [*'[]{},:" \n\n\n1', '],"items":[', ']}{"items":[', '{"a":1},', "null", ""]
    texts = (mutated(sample, scraps, random) for _ in range(4000))
    assert agreeing(JsonDump, WholeJson, texts) > 150


@pytest.fixture(
    params=[json.dumps(LIST, indent=4), KUBECTL + "# padding\n" * 20_000], ids=["json", "yaml"]
)
def large(request, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGEST_KEPT", 0)
    (path := tmp_path / "dump").write_text(request.param)
    return path


def test_a_file_that_stays_on_disk_has_lines_and_only_a_manifest_in_it_can_be_saved(large):
    _, node, *_, own = read_paths([large], "default")
    assert "node-0001" in large.read_text().split("\n")[node.line(("metadata", "name")) - 1]
    spec = {"unschedulable": True}
    write(plan_save(Revision(each, each.body | {"spec": spec}) for each in (node, own)))
    _, node_after, *_, own_after = read_paths([large], "default")
    assert (node_after.body, own_after.body["spec"]) == (node.body, spec)


def test_a_file_that_has_changed_since_gives_no_lines_and_is_not_overwritten(large):
    own = read_paths([large], "default")[-1]
    large.write_text("{}")
    assert own.line() is None
    plan = plan_save([Revision(own, own.body | {"spec": {"unschedulable": True}})])
    assert not plan.files
    assert ["has changed on disk" in each.why for each in plan.unsaved] == [True]


def test_a_broken_dump_names_its_line(large):
    lines = large.read_text().split("\n")
    lines[3000] = "  ]: ["
    large.write_text("\n".join(lines))
    with pytest.raises(InputError, match="dump:3001: "):
        read_paths([large], "default")


@pytest.mark.parametrize(
    "change",
    [
        ("", ""),
        ('"20Gi"', "2e3"),
        ('"20Gi"', " -1.0"),
        ('"gp3"', "null"),
        ('"gp3"', '"größer"'),
        ('"namespace":"shop",', ""),
        (',"uid":"1"', ""),
        ('"name":"data-0"', '"name":7'),
    ],
)
@pytest.mark.parametrize("kind", ["PersistentVolume", "PersistentVolumeClaim"])
def test_storage_that_stays_text_gives_the_documents_that_decoding_gives(kind, change):
    stored = {
        "apiVersion": "v1",
        "kind": kind,
        "metadata": {"namespace": "shop", "name": "data-0", "uid": "1"},
        "spec": {"capacity": {"storage": "20Gi"}, "storageClassName": "gp3"},
    }
    line = json.dumps(stored, separators=(",", ":")).replace(*change)
    text = b'{"apiVersion":"v1","kind":"List","items":[\n%b\n]}' % b",\n".join([line.encode()] * 30)

    def documents(reading):
        found = documents_from(reading.documents(lambda share: None), Generated("dump"), "default")
        return [(each.key, repr(each.body), each.address, each.admitted) for each in found]

    assert documents(JsonDump(text)) == documents(WholeJson(text))
