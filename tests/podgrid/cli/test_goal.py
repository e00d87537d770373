"""`podgrid goal`."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.podgrid.cli.test_settings import deployment
from tests.support.command_line import manifest, podgrid

TEMPLATE = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers: [{name: main, image: app}]
"""
SPREAD = """\
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{- toYaml . | nindent 8 }}
      {{- end }}
"""
needs_helm = pytest.mark.skipif(not shutil.which("helm"), reason="helm is not installed")


@pytest.fixture(autouse=True)
def _repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run(["git", "init", "-q"], check=True)
    Path(".podgrid.yaml").write_text("nodes: 3x2")
    Path("k8s").mkdir()
    manifest(Path("k8s/app.yaml"), deployment("web"), deployment("db"))


def chart(template):
    Path("chart/templates").mkdir(parents=True)
    Path("chart/Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    Path("chart/values.yaml").write_text("topologySpreadConstraints: []\n")
    Path("chart/templates/shop.yaml").write_text(template)


@pytest.mark.parametrize(
    "goal", ["survive-zone", "survive-node", "quorum-zone", "quorum-node", "apart=db", "near=db"]
)
def test_a_goal_is_met_once_its_proposal_is_written(goal):
    before = Path("k8s/app.yaml").read_text()
    proposed = podgrid("goal", goal, "web")
    assert proposed.status == 1
    assert "Proposal: " in proposed.out
    assert Path("k8s/app.yaml").read_text() == before
    assert podgrid("goal", goal, "web", "--write").status == 0
    met = podgrid("goal", goal, "web", "k8s")
    assert (met.status, "Already met" in met.out) == (0, True)


@pytest.mark.parametrize(("run_in", "applied_in"), [(".", "."), ("k8s", "."), ("docs", "..")])
def test_the_diff_applies(monkeypatch, run_in, applied_in):
    Path("docs").mkdir()
    monkeypatch.chdir(run_in)
    diff = podgrid("goal", "survive-zone", "web", "--diff").out
    subprocess.run(["git", "apply"], input=diff.encode(), cwd=applied_in, check=True)
    assert podgrid("goal", "survive-zone", "web", "--diff")[:2] == (0, "")


def test_it_says_what_the_cluster_lacks():
    result = podgrid("goal", "quorum-zone", "web", "--nodes", "2x3", "--write")
    assert (result.status, "The cluster lacks a zone" in result.out) == (1, True)


def test_an_app_must_be_chosen_only_if_several_have_the_workload():
    Path("test").mkdir()
    manifest(Path("test/app.yaml"), deployment("web"))
    assert "k8s/app.yaml" in podgrid("goal", "survive-zone", "db").out
    result = podgrid("goal", "survive-zone", "web")
    assert (result.status, result.err.split()[-2:]) == (2, ["k8s", "test"])
    assert "test/app.yaml" in podgrid("goal", "survive-zone", "web", "--app", "test").out


@needs_helm
def test_a_chart_is_changed_in_its_values():
    chart(TEMPLATE + SPREAD)
    assert "Saved chart/values.yaml" in podgrid("goal", "survive-zone", "shop", "--write").out
    assert podgrid("goal", "survive-zone", "shop").status == 0


@needs_helm
def test_values_that_only_test_a_chart_are_no_choice():
    chart(TEMPLATE + SPREAD)
    Path("chart/ci").mkdir()
    Path("chart/ci/small.yaml").write_text("small: true\n")
    Path("chart/values-prod.yaml").write_text("small: false\n")
    choices = podgrid("goal", "survive-zone", "shop").err.split()[-2:]
    assert choices == ["chart", "chart:values-prod.yaml"]
    Path("chart/values-prod.yaml").unlink()
    assert "Saved chart/values.yaml" in podgrid("goal", "survive-zone", "shop", "--write").out


@needs_helm
def test_nothing_is_written_where_a_chart_has_no_value():
    chart(TEMPLATE)
    assert "It cannot be saved" in podgrid("goal", "survive-zone", "shop").out
    for flag in ("--write", "--diff"):
        assert podgrid("goal", "survive-zone", "shop", flag).status == 2
    assert Path("chart/values.yaml").read_text() == "topologySpreadConstraints: []\n"


@needs_helm
def test_the_other_workload_may_be_in_another_app():
    chart(TEMPLATE)
    assert podgrid("goal", "apart=shop", "web", "--write").status == 0
    assert "app: shop" in Path("k8s/app.yaml").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("survive-zones web", "did you mean survive-zone?"),
        ("apart web", "apart=WORKLOAD"),
        ("apart=web web", "name another workload"),
        ("near=dbs web", "did you mean db?"),
        ("survive-zone webb", "did you mean web?"),
        ("survive-zone web --diff --write", "--diff cannot go with --write"),
    ],
)
def test_mistakes(arguments, message):
    result = podgrid("goal", *arguments.split())
    assert (result.status, message in result.err) == (2, True)


def test_a_workload_that_is_refused_is_not_called_missing():
    Path("k8s/shop.yaml").write_text(TEMPLATE.replace("replicas: 3", "replicas: -3"))
    result = podgrid("goal", "survive-zone", "shop")
    assert result.status == 2
    assert "would refuse shop: spec.replicas" in result.err
