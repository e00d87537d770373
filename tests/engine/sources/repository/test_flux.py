import json
from pathlib import Path

import pytest

from podgrid_engine.sources.repository.apps import Repository
from podgrid_engine.sources.repository.placeholders import substituted
from tests.engine.sources.repository.samples import (
    POD,
    TEMPLATE,
    chart,
    custom,
    deployment,
    places,
    replicas,
    where,
    workloads,
)

SOURCE = {"kind": "GitRepository", "name": "flux-system"}


def kustomization(name, path, **spec):
    spec = {"sourceRef": SOURCE, "path": path} | spec
    return custom("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, spec)


def release(**spec):
    spec = {"chart": {"spec": {"chart": "./web", "sourceRef": SOURCE}}} | spec
    return custom("helm.toolkit.fluxcd.io/v2", "HelmRelease", "web", spec)


def config_map(name, data):
    return json.dumps(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}
    )


def test_a_kustomization_patches_a_folder_that_has_none(apps):
    patches = [
        {
            "patch": "- {op: replace, path: /spec/replicas, value: 5}",
            "target": {"kind": "Deployment"},
        }
    ]
    (app,) = apps(
        {
            "flux/apps.yaml": kustomization(
                "apps", "./apps", targetNamespace="shop", patches=patches
            ),
            "apps/a.yaml": deployment("a"),
            "apps/b/kustomization.yaml": "resources: [b.yaml]",
            "apps/b/b.yaml": deployment("b"),
        }
    ).values()
    assert (app.name, replicas(app)) == ("Kustomization/apps", {"shop/a": 5, "shop/b": 5})
    assert where(app, "spec", "replicas") == "flux/apps.yaml:4"


@pytest.mark.parametrize("built", [{}, {"apps/kustomization.yaml": "resources: [a.yaml]"}])
def test_each_cluster_substitutes_its_own_variables(apps, built):
    after = {"substituteFrom": [{"kind": "ConfigMap", "name": "vars"}], "substitute": {"NAME": "a"}}
    files = built | {"apps/a.yaml": deployment("${NAME}", "${COUNT:=9}")}
    for cluster, data in (("dev", {"NAME": "b"}), ("prod", {"COUNT": "3"})):
        files[f"{cluster}/sync.yaml"] = kustomization("flux-system", cluster)
        files[f"{cluster}/apps.yaml"] = kustomization("apps", "apps", postBuild=after)
        files[f"{cluster}/vars.yaml"] = config_map("vars", data)
    found = apps(files)
    assert {name: replicas(app) for name, app in found.items() if workloads(app)} == {
        "dev:Kustomization/apps": {"default/a": 9},
        "prod:Kustomization/apps": {"default/a": 3},
    }
    assert Path("prod/vars.yaml").absolute() in found["prod:Kustomization/apps"].inputs


def test_a_variable_from_a_secret_leaves_its_object_unchecked(apps):
    after = {"substituteFrom": [{"kind": "Secret", "name": "vars"}]}
    files = {
        "a.yaml": kustomization("a", "apps", postBuild=after),
        "apps/a.yaml": deployment(replicas="${COUNT}"),
    }
    (app,) = apps(files).values()
    assert (app.documents, places(app.unchecked)) == ([], ["apps/a.yaml:6"])


def test_substitution():
    text = "${A} ${B:=2} ${C:-${A}} $${A} $A ${D}"
    assert substituted(text, {"A": "1"}) == "1 2 1 ${A} $A ${D}"
    assert substituted(text, {"A": "1"}, complete=True) == "1 2 1 ${A} $A "


def test_a_release_is_rendered_as_each_overlay_patches_it(write):
    more = custom("helm.toolkit.fluxcd.io/v2", "HelmRelease", "web", "values:\n  replicaCount: 3")
    write(
        chart("web")
        | {
            "base/kustomization.yaml": "resources: [release.yaml]",
            "base/release.yaml": release(targetNamespace="shop", values={"replicaCount": 2}),
            "dev/kustomization.yaml": "resources: [../base]",
            "prod/kustomization.yaml": "resources: [../base]\npatches: [{path: more.yaml}]",
            "prod/more.yaml": more,
        }
    )
    repository = Repository(Path())
    found = repository.load().apps
    assert [(each.name, replicas(each), where(each, "spec", "replicas")) for each in found] == [
        ("dev:HelmRelease/web", {"shop/shop-web-web": 2}, "base/release.yaml:4"),
        ("prod:HelmRelease/web", {"shop/shop-web-web": 3}, "prod/more.yaml:6"),
    ]
    changed = repository.render_again(
        found[1], {Path("prod/more.yaml"): more.replace(": 3", ": 8")}
    )
    assert replicas(changed) == {"shop/shop-web-web": 8}


def test_values_from_a_generated_config_map(apps):
    found = apps(
        chart("web")
        | {
            "k/kustomization.yaml": """\
            namespace: ops
            resources: [release.yaml]
            configMapGenerator: [{name: more, files: [values.yaml=mine.yaml]}]
            configurations: [names.yaml]
        """,
            "k/names.yaml": """\
            nameReference:
            - {kind: ConfigMap, fieldSpecs: [{path: spec/valuesFrom/name, kind: HelmRelease}]}
        """,
            "k/mine.yaml": "# Enough for two zones.\nreplicaCount: 4\n",
            "k/release.yaml": release(valuesFrom=[{"kind": "ConfigMap", "name": "more"}]),
        }
    )
    app = found["HelmRelease/web"]
    assert (replicas(app), where(app, "spec", "replicas")) == ({"ops/web-web": 4}, "k/mine.yaml:2")


def test_a_target_path_wins_over_inline_values(apps):
    given = [{"kind": "ConfigMap", "name": "a", "valuesKey": "n", "targetPath": "replicaCount"}]
    files = {
        "a.yaml": config_map("a", {"n": "6"}),
        "b.yaml": release(valuesFrom=given, values={"replicaCount": 2}),
    }
    assert replicas(apps(chart("web") | files)["HelmRelease/web"]) == {"ops/web-web": 6}


@pytest.mark.parametrize("optional", [True, False])
def test_values_that_are_not_in_the_repository(apps, optional):
    files = {
        "a.yaml": release(valuesFrom=[{"kind": "ConfigMap", "name": "a", "optional": optional}])
    }
    app = apps(chart("web") | files)["HelmRelease/web"]
    assert (len(app.documents), len(app.unchecked)) == ((1, 0) if optional else (0, 1))


def test_a_remote_release_is_unchecked_and_keeps_its_values(apps, published):
    server = published(chart("db"))
    spec = """
        chart: {spec: {chart: db, sourceRef: {kind: HelmRepository, name: charts}}}
        values:
          nodeSelector: {disk: fast}
    """
    files = {
        "a.yaml": custom("helm.toolkit.fluxcd.io/v2", "HelmRelease", "db", spec),
        "b.yaml": custom(
            "source.toolkit.fluxcd.io/v1", "HelmRepository", "charts", {"url": server.url}
        ),
    }
    app = apps(files)["HelmRelease/db"]
    assert (places(app.unchecked), server.asked) == (["a.yaml:1"], [])
    assert [each.locate(("nodeSelector",)).line for each in app.unrendered_values] == [7]
    assert (
        where(apps(files, fetch=True)["HelmRelease/db"], *POD, "nodeSelector", "disk") == "a.yaml:7"
    )


def test_an_artifact_that_is_copied_from_the_repository(apps):
    spec = {
        "sources": [{"alias": "git"} | SOURCE],
        "artifacts": [
            {"name": "apps", "copy": [{"from": "@git/apps/eu/**", "to": "@artifact/one/"}]}
        ],
    }
    found = apps(
        {
            "a.yaml": custom("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "a", spec),
            "b.yaml": kustomization(
                "b", "./one", sourceRef={"kind": "ExternalArtifact", "name": "apps"}
            ),
            "apps/eu/a.yaml": deployment(),
        }
    )
    assert replicas(found["Kustomization/b"]) == {"default/web": 1}


@pytest.mark.parametrize(
    "spec",
    [
        None,
        [],
        "text",
        {
            "path": 1,
            "sourceRef": [],
            "chart": 2,
            "sources": [3],
            "generators": [[]],
            "postBuild": 4,
            "valuesFrom": [5],
            "values": 6,
        },
    ],
)
@pytest.mark.parametrize(
    "kind",
    [
        "kustomize.toolkit.fluxcd.io/v1 Kustomization",
        "helm.toolkit.fluxcd.io/v2 HelmRelease",
        "argoproj.io/v1alpha1 Application",
    ],
)
def test_an_installer_of_the_wrong_shape_is_unchecked(apps, kind, spec):
    found = apps({"a/a.yaml": custom(*kind.split(), "a", spec), "k8s/a.yaml": deployment()})
    assert [(bool(app.unchecked), len(app.documents)) for app in found.values()] == [
        (True, 0),
        (False, 1),
    ]


@pytest.mark.parametrize("kind", ["Secret", "ConfigMap"])
@pytest.mark.parametrize(
    ("values", "is_judged"), [({"replicaCount": "${COUNT}"}, False), ({"host": "${HOST}"}, True)]
)
def test_a_chart_does_not_guess_at_an_unknown_variable(apps, kind, values, is_judged):
    after = {"substituteFrom": [{"kind": kind, "name": "absent"}]}
    files = chart("web", template=TEMPLATE.replace("replicaCount", "replicaCount | int")) | {
        "a.yaml": kustomization("a", "apps", postBuild=after),
        "apps/web.yaml": release(values=values),
    }
    app = apps(files)["HelmRelease/web"]
    expected = ({"ops/web-web": 1}, []) if is_judged else ({}, ["apps/web.yaml:4"])
    assert (replicas(app), places(app.unchecked)) == expected


@pytest.mark.parametrize(
    ("version", "kind", "field"),
    [
        ("policy/v1", "PodDisruptionBudget", "minAvailable"),
        ("autoscaling/v2", "HorizontalPodAutoscaler", "minReplicas"),
        ("v1", "PersistentVolumeClaim", "storageClassName"),
    ],
)
def test_an_object_that_governs_pods_is_not_left_out_silently(apps, version, kind, field):
    after = {"substituteFrom": [{"kind": "Secret", "name": "vars"}]}
    files = {
        "a.yaml": kustomization("a", "apps", postBuild=after),
        "apps/a.yaml": custom(version, kind, "web", f"{field}: ${{UNKNOWN}}"),
    }
    (app,) = apps(files).values()
    assert (app.documents, places(app.unchecked)) == ([], ["apps/a.yaml:5"])


def names_in(*apps):
    return sorted(name.removeprefix("default/") for app in apps for name in replicas(app))


@pytest.mark.parametrize(
    ("ignores", "names"),
    [
        ({}, "a b c"),
        ({".sourceignore": "/*\n!/apps/\n!/flux/\n"}, "a b c"),
        ({".sourceignore": "\ufeffold/  \r\n# a.yaml\r\n!\r\n[z-a]\r\n"}, "a"),
        ({".sourceignore": "old/\n!c.yaml"}, "a c"),
        ({".sourceignore": "apps/old/*", "apps/old/.sourceignore": "!/b.yaml"}, "a b"),
        ({"apps/.sourceignore": "/b.yaml\nd.yaml\n**/c.yaml"}, "a b"),
    ],
)
def test_what_a_sourceignore_leaves_out_is_checked_apart_from_what_flux_applies(
    apps, ignores, names
):
    paths = ("apps/a.yaml", "apps/old/b.yaml", "apps/old/deep/c.yaml", "docs/d.yaml")
    files = {path: deployment(Path(path).stem) for path in paths}
    found = apps(files | ignores | {"flux/apps.yaml": kustomization("apps", "./apps")})
    assert names_in(found["Kustomization/apps"]) == names.split()
    assert names_in(*found.values()) == ["a", "b", "c", "d"]


def test_the_ignore_field_of_a_source_has_the_last_word(apps):
    spec = {"ignore": "!a.yaml\n/apps/b.yaml"}
    files = {f"apps/{name}.yaml": deployment(name) for name in "abc"} | {
        ".sourceignore": "a.yaml",
        "flux/source.yaml": custom(
            "source.toolkit.fluxcd.io/v1", "GitRepository", "flux-system", spec
        ),
        "flux/apps.yaml": kustomization("apps", "./apps"),
    }
    assert names_in(apps(files)["Kustomization/apps"]) == ["a", "c"]


def test_a_sourceignore_hides_nothing_that_helm_or_kustomize_installs(apps):
    files = {
        ".sourceignore": "/*\n!/apps/\n",
        "apps/a.yaml": deployment("a"),
        "apps/flux.yaml": kustomization("apps", "./"),
        "bootstrap/kustomization.yaml": "resources: [b.yaml]",
        "bootstrap/b.yaml": deployment("b"),
        "web/Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}",
        "web/templates/c.yaml": deployment("c"),
    }
    found = {name: names_in(app) for name, app in apps(files).items()}
    assert found == {"Kustomization/apps": ["a"], "bootstrap": ["b"], "web": ["c"]}
