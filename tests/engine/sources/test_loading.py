import gc
import gzip
import io
import os
import shutil
import subprocess
import sys

import pytest
from msgspec.structs import replace

from podgrid_engine.sources.loading import SourceSpec, load
from podgrid_engine.support.errors import InputError
from tests.support.controlplane import binaries, needs_control_plane

POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {priority: %d}\n"


def test_a_later_file_replaces_an_earlier_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.yaml").write_text(POD % 1)
    (tmp_path / "b.yaml").write_text(POD % 2)
    heard = []
    inventory = load(SourceSpec(("a.yaml", "b.yaml"), namespace="shop"), heard.append)
    (pod,) = inventory.documents.values()
    assert (pod.baseline.body["spec"], pod.body["spec"]) == ({"priority": 1}, {"priority": 2})
    assert (inventory.title, inventory.live, pod.key.namespace) == ("a.yaml, b.yaml", False, "shop")
    assert heard == ["Reading a.yaml", "Reading b.yaml"]
    assert gc.isenabled()


def test_unpacking_shows_progress(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.yaml.gz").write_bytes(gzip.compress((POD % 1).encode()))
    heard = []
    load(SourceSpec(("a.yaml.gz",)), heard.append)
    assert heard == ["Unpacking a.yaml.gz: 100%", "Reading a.yaml.gz"]


def test_standard_input_is_remembered(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((POD % 1).encode())))
    spec = SourceSpec(("-",))
    assert list(map(str, load(spec).documents)) == ["default/Pod/web"]
    again = load(replace(spec, namespace="shop"))
    assert (again.title, list(map(str, again.documents))) == ("<stdin>", ["shop/Pod/web"])


def test_files_load_without_the_slow_imports(tmp_path):
    (tmp_path / "a.yaml").write_text(POD % 1)
    script = (
        "import sys; from podgrid_engine.sources.loading import SourceSpec, load;"
        "load(SourceSpec((sys.argv[1],)));"
        "print(sorted({'kubernetes', 'ruamel', 'yaml'} & sys.modules.keys()))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert output == "['yaml']\n"


@needs_control_plane
def test_a_kustomization_is_built_by_kubectl(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{binaries()}{os.pathsep}{os.environ['PATH']}")
    (tmp_path / "kustomization.yaml").write_text("namePrefix: eu-\nresources: [pod.yaml]\n")
    spec = SourceSpec(kustomizations=(str(tmp_path),))
    with pytest.raises(InputError, match=r"kustomization\.yaml:2: .*pod\.yaml"):
        load(spec)
    (tmp_path / "pod.yaml").write_text(POD % 1)
    (pod,) = load(spec).documents.values()
    assert (pod.key.name, pod.source.file) == ("eu-web", None)


def test_a_kustomization_without_the_tools(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    (tmp_path / "kustomization.yaml").write_text("resources: []")
    with pytest.raises(InputError, match="Neither kustomize nor kubectl"):
        load(SourceSpec(kustomizations=(str(tmp_path),)))


@pytest.mark.parametrize(
    ("labels", "lines"),
    [
        (["a: x", "b: x", "a: z"], [8]),
        (["a: x", "a:"], [7]),
        (["a: x", "a: x"], []),
        (["<<: {a: x}", "a: z"], []),
        (["a: z", "<<: {a: x}"], []),
        (["<<: {a: x}", "a: z", "a: w"], [8]),
    ],
)
def test_a_key_that_overrides_itself_is_pointed_out(tmp_path, labels, lines):
    path = tmp_path / "node.yaml"
    head = "apiVersion: v1\nkind: Node\nmetadata:\n  name: node\n  labels:\n"
    path.write_text(head + "".join(f"    {each}\n" for each in labels))
    (tmp_path / "values.yaml").write_text("a: 1\na: 2\n")
    assert load(SourceSpec((str(tmp_path),))).assumptions == tuple(
        f"{path}:{line}: the key 'a' is given twice; only its last value counts." for line in lines
    )


@pytest.mark.parametrize(("again", "noted"), [('"b"', True), ('"a"', False)])
def test_a_json_key_that_overrides_itself_is_pointed_out(tmp_path, again, noted):
    path = tmp_path / "node.json"
    metadata = f'{{"name": "a",\n\t"name": {again}}}'
    path.write_text(f'{{"apiVersion": "v1", "kind": "Node",\n\t"metadata": {metadata}}}')
    note = f"{path}:3: the key 'name' is given twice; only its last value counts."
    assert load(SourceSpec((str(path),))).assumptions == (note,) * noted


def test_an_inventory_lists_the_files_that_held_its_objects(tmp_path):
    for name in "ab":
        node = f"{{apiVersion: v1, kind: Node, metadata: {{name: {name}}}}}"
        (tmp_path / f"{name}.yaml").write_text(node)
    (tmp_path / "values.yaml").write_text("replicas: 3")
    inventory = load(SourceSpec((str(tmp_path),)))
    assert inventory.files == {tmp_path / "a.yaml", tmp_path / "b.yaml"}
