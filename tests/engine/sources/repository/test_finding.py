import json
from pathlib import Path

import pytest

from podgrid_engine.sources.repository.apps import Repository
from tests.engine.sources.repository.samples import (
    chart,
    deployment,
    patch,
    places,
    replicas,
    where,
)

NODE = "apiVersion: v1\nkind: Node\nmetadata: {name: n1}\n"


def test_each_kind_of_app_is_found_and_its_parts_are_not(apps):
    found = apps(
        chart("charts/web")
        | chart("charts/web/charts/db")
        | chart("charts/helpers", "type: library\n", template="")
        | {
            "charts/web/values-prod.yaml": "replicaCount: 3",
            "charts/web/ci/big-values.yaml": "replicaCount: 4",
            "charts/web/values/eu.yaml": "replicaCount: 5",
            "base/kustomization.yaml": "resources: [app.yaml]",
            "base/app.yaml": deployment(),
            "prod/kustomization.yaml": "resources: [../base]\npatches: [{path: more.yaml}]",
            "prod/more.yaml": patch(),
            "prod/optional.yaml": patch(),
            "extra/kustomization.yaml": "kind: Component\nresources: [app.yaml]",
            "extra/app.yaml": deployment("extra"),
            "k8s/app.yaml": deployment("plain"),
        }
    )
    assert {name: (app.kind, max(replicas(app).values())) for name, app in found.items()} == {
        "charts/web": ("helm", 1),
        "charts/web:values-prod.yaml": ("helm", 3),
        "charts/web:ci/big-values.yaml": ("helm", 4),
        "charts/web:values/eu.yaml": ("helm", 5),
        "prod": ("kustomize", 3),
        "k8s": ("manifests", 1),
    }


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("vendor/lib/node.yaml", NODE),
        ("pkg/testdata/node.yaml", NODE),
        ("web/node_modules/a/node.yaml", NODE),
        ("tsconfig.json", '{\n  // A comment.\n  "strict": true,\n}'),
        ("golden.json", '{"kind": "Report", "metadata": '),
        ("compose.yaml", "services: {web: {image: web}}"),
        ("skaffold.yaml", "apiVersion: skaffold/v4\nkind: Config\nmetadata: {name: a}"),
        ("values.yaml", "kind: DaemonSet\npod:\n  metadata: {}"),
        ("binary.yaml", b"\x80\x81\x00"),
        ("scale.yaml", patch("other")),
        ("map.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ name }}"),
    ],
)
def test_what_is_no_manifest_is_passed_over(apps, name, text):
    (app,) = apps({"app.yaml": deployment(), name: text}).values()
    assert ([each.key.name for each in app.documents], app.errors, app.unchecked) == (
        ["web"],
        [],
        [],
    )


def test_what_git_ignores_is_passed_over(apps, git):
    found = apps(
        {".gitignore": "out/", "out/a.yaml": deployment("a"), "k8s/b.yaml": deployment("b")}
    )
    assert replicas(found["k8s"]) == {"default/b": 1}


@pytest.mark.parametrize("glob", ["examples", "docs/examples/", "./docs/**", "**/a.yaml", "a.*"])
def test_excludes(apps, glob):
    files = {"docs/examples/a.yaml": deployment("a"), "k8s/b.yaml": deployment("b")}
    assert list(apps(files, excludes=(glob,))) == ["k8s"]


def test_folders_are_one_app_unless_they_define_the_same_object(apps):
    found = apps({"dev/a.yaml": deployment(), "prod/a.yaml": deployment(replicas=2)})
    assert {name: replicas(app) for name, app in found.items()} == {
        "dev": {"default/web": 1},
        "prod": {"default/web": 2},
    }


def test_a_manifest_beside_a_kustomization_has_a_name_of_its_own(apps):
    files = {"k/kustomization.yaml": "resources: [a.yaml]", "k/a.yaml": deployment("a")}
    assert list(apps(files | {"k/b.yaml": deployment("b")})) == ["k", "k/b.yaml"]


def test_a_broken_manifest_is_an_error_at_its_line_and_the_rest_is_read(apps):
    (app,) = apps({"a.yaml": deployment() + "\tpaused: true\n", "b.yaml": deployment("b")}).values()
    assert (places(app.errors), replicas(app)) == (["a.yaml:14"], {"default/b": 1})


@pytest.mark.parametrize("blank", ["${COUNT}", "$COUNT", "{{ count }}", "__COUNT__", "<<COUNT>>"])
def test_a_template_for_a_script_is_unchecked(apps, blank):
    (app,) = apps({"a.yaml": deployment(replicas=blank)}).values()
    assert (app.documents, app.errors, places(app.unchecked)) == ([], [], ["a.yaml:6"])
    assert blank in app.unchecked[0].why


def test_a_variable_takes_its_default_and_the_changed_text_is_not_saved_to(apps):
    (app,) = apps({"a.yaml": deployment(replicas="${COUNT:=4}")}).values()
    assert (replicas(app), app.documents[0].source.file) == ({"default/web": 4}, None)


def test_a_variable_in_a_command_is_left_alone(apps):
    (app,) = apps({"a.yaml": deployment() + "          args: ['${A:-1} $HOME']\n"}).values()
    assert app.documents[0].body["spec"]["template"]["spec"]["containers"][0]["args"] == [
        "${A:-1} $HOME"
    ]
    assert app.documents[0].source.file == Path("a.yaml").absolute()


def test_a_dump_is_no_app(write):
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1", "uid": "1"}}
    write({"cluster.json": json.dumps({"apiVersion": "v1", "kind": "List", "items": [node]})})
    found = Repository(Path()).load()
    assert (found.apps, [each.name for each in found.dumps]) == ([], ["cluster.json"])


def test_without_the_tools_the_rest_is_still_read(apps, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    files = {"k/kustomization.yaml": "resources: [a.yaml]", "k/a.yaml": deployment()}
    found = apps(chart("web") | files | {"plain/a.yaml": deployment()})
    assert "helm is not on the PATH. Install it" in found["web"].unchecked[0].why
    assert "Install one" in found["k"].unchecked[0].why
    assert replicas(found["plain"]) == {"default/web": 1}


@pytest.mark.parametrize("mark", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(apps, mark):
    files = {
        "k/kustomization.yaml": "resources:\n- a.yaml\n",
        "k/a.yaml": deployment(),
        "p/a.yaml": deployment(),
    }
    found = apps({name: text.replace("\n", "\r\n").encode(mark) for name, text in files.items()})
    assert [where(app, "spec", "replicas") for app in found.values()] == [
        "k/a.yaml:6",
        "p/a.yaml:6",
    ]


@pytest.mark.parametrize(
    "files",
    [
        {"k/kustomization.yaml": "namespace: {{ name }}\nresources: [a.yaml]"},
        chart("k")
        | {"k/Chart.yaml": "apiVersion: v2\nname: k\ndescription: A\nversion: ${VERSION}"},
        chart("k") | {"k/values.yaml": "replicaCount: {{ count }}"},
    ],
)
def test_a_chart_or_kustomization_that_a_script_fills_in_is_unchecked(apps, files):
    app = apps(files)["k"]
    assert (app.errors, ["placeholder" in each.why for each in app.unchecked]) == ([], [True])


def test_a_link_does_not_repeat_its_file(write, apps):
    write({"config/core/a.yaml": deployment()})
    Path("config/a.yaml").symlink_to("core/a.yaml")
    assert list(apps({})) == ["config/core"]


def test_a_kustomization_that_patches_the_output_of_the_chart_beside_it(apps):
    found = apps(chart("web") | {"web/kustomization.yaml": "resources: [all.yaml]"})
    assert {name: (app.kind, app.errors, len(app.unchecked)) for name, app in found.items()} == {
        "web": ("kustomize", [], 1),
        "web:values.yaml": ("helm", [], 0),
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("kind: Kustomization\n", "is empty"),
        ("```yaml\nresources: [app.yaml]\n```\n", "Markdown fence"),
        ("resources:\n\t- app.yaml\n", "indented with a tab"),
        ("kind:\xa0Kustomization\nresources: [app.yaml]\n", "no-break space"),
        ("<<<<<<< HEAD\nresources: [app.yaml]\n=======\n>>>>>>> x\n", "merge conflict"),
    ],
)
def test_a_kustomization_that_cannot_be_built_is_reported_with_its_cause(apps, text, cause):
    found = apps({"prod/kustomization.yaml": text, "prod/app.yaml": deployment()})
    assert [cause in each.why for each in found["prod"].errors] == [True]
