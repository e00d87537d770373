"""A folder's files on top of a snapshot or a dump, and the ways to name its apps."""

import json
from pathlib import Path

import pytest

from podgrid_engine.model.paths import with_value
from podgrid_engine.sources.loading import SourceSpec, load
from podgrid_engine.sources.snapshots.snapshot import snapshot
from tests.support.command_line import podgrid
from tests.support.git import commit, diff, in_a_repository, write
from tests.support.replicated import deployment, node

__all__ = ["in_a_repository"]

LEAD = "This is not the cluster as it runs: "
CONTAINER = ("spec", "template", "spec", "containers", 0)
WEB = with_value(deployment(2, cpu="0.5"), (*CONTAINER, "env"), [{"name": "A", "value": "b"}])
SURGE = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}}


def budget(name="web", **spec):
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": name}}, **spec},
    }


def as_served(strategy=SURGE):
    body = with_value(WEB, (*CONTAINER, "resources", "requests", "cpu"), "500m")
    body = with_value(body, (*CONTAINER, "imagePullPolicy"), "IfNotPresent")
    body = with_value(body, ("metadata", "labels"), {"app.kubernetes.io/managed-by": "Helm"})
    spec = body["spec"] | {"strategy": strategy, "revisionHistoryLimit": 10}
    return body | {"spec": spec, "status": {"replicas": 2}}


def write_cluster(*objects, form="dump"):
    served = {"uid": "1", "resourceVersion": "1", "namespace": "default"}
    items = [e | {"metadata": e["metadata"] | served} for e in (node("a", "zone-a"), *objects)]
    file = Path("cluster.json")
    file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    if form == "snapshot":
        file.write_bytes(snapshot(load(SourceSpec((str(file),)))))


def notes(*arguments):
    found = podgrid("place", *arguments, "-o", "json").json["assumptions"]
    return [each.removeprefix(LEAD) for each in found if each.startswith(LEAD)]


@pytest.mark.parametrize("form", ["dump", "snapshot"])
@pytest.mark.parametrize("given", [(".",), ("-f", ".")])
def test_only_the_files_that_change_the_cluster_are_named(form, given):
    budgets = [budget(each, maxUnavailable=0) for each in ("web", "db")]
    write_cluster(as_served(), *budgets, form=form)
    marked = with_value(WEB, ("metadata", "annotations", "meta.helm.sh/release-name"), "web")
    write({"web.yaml": marked, "budgets.yaml": budgets})
    assert notes(*given) == []
    write({"budgets.yaml": [budget("web", maxUnavailable=1), budget("db", minAvailable=1)]})
    assert notes(*given) == ["budgets.yaml changes 2 objects."]
    assert notes("-f", "cluster.json", "-f", "budgets.yaml") == []


@pytest.mark.parametrize(
    ("held", "written"),
    [
        (as_served(), with_value(WEB, ("spec", "replicas"), 0)),
        (as_served(), with_value(WEB, (*CONTAINER, "env"), None)),
        (as_served({"type": "Recreate"}), WEB),
        (budget(maxUnavailable=0), budget()),
    ],
    ids=["replicas", "what a snapshot strips", "back to a default", "a field is dropped"],
)
def test_what_counts_as_a_change(held, written):
    write_cluster(held, form="snapshot")
    write({"a.yaml": written})
    assert notes(".") == ["a.yaml changes 1 object."]


def test_many_files_make_one_note():
    write_cluster(*(budget(each, maxUnavailable=0) for each in "abcde"))
    listing = json.loads(Path("cluster.json").read_text())
    listing["metadata"] = {"annotations": {"podgrid.io/listed-kinds": "Deployment"}}
    Path("cluster.json").write_text(json.dumps(listing))
    write({f"{each}.yaml": budget(each, maxUnavailable=1) for each in "abcde"} | {"web.yaml": WEB})
    assert notes(".") == ["a.yaml, b.yaml and 4 more change 5 objects and add 1 object."]


def test_the_end_of_an_apps_name_will_do():
    names = ("eu/prod", "us/prod", "us/test")
    commit({f"apps/{each}/web.yaml": deployment(2) for each in names})
    write({f"apps/{each}/web.yaml": deployment(3 + at) for at, each in enumerate(names)})

    def placed(name):
        return podgrid("place", ".", "--app", name, "-o", "json")

    def replicas(name):
        return [each["after"]["replicas"] for each in diff("--app", name).json["workloads"]]

    assert placed("test").out == placed("apps/us/test").out != placed("us/prod/").out
    assert (replicas("test"), replicas("us/prod")) == ([5], [4])
    assert "there is no such app" in placed("est").err
    write({"apps/eu/test/web.yaml": deployment(1)})
    assert "any of these:\n  apps/eu/prod\n  apps/us/prod\n" in placed("prod").err


def test_explain_takes_paths():
    write({"k8s/web.yaml": WEB})
    result = podgrid("explain", "web", "k8s", "-o", "json")
    assert result.json["pod"].startswith("default/web-")
