"""The text, Markdown and JSON of `podgrid diff`."""

import json
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from podgrid_engine.model.document import FileLine
from podgrid_engine.model.labels import INSTANCE_TYPE, ZONE
from podgrid_engine.model.node import Node
from podgrid_engine.planning.diff.outcome import NotJudged
from podgrid_engine.render.diff.markdown import comparison_markdown
from podgrid_engine.render.diff.text import comparison_text
from podgrid_engine.render.spans import width_of
from podgrid_engine.sources.comparing import compare
from podgrid_engine.sources.request import Request
from tests.support.git import changed, commit, diff, in_a_repository, write
from tests.support.replicated import deployment

__all__ = ["in_a_repository"]

PINNED = deployment(3, nodeSelector={"topology.kubernetes.io/zone": "zone-a"})
ODD_NAMES = [
    "CANARY <img src=x> </details>",
    "`CANARY` ``` [CANARY](https://example.com)",
    "@CANARY #1 :smile: www.example.com",
    "a|CANARY\\|*CANARY*\n\n# CANARY\n/close",
    "\x1b[31mCANARY\\",
]


@pytest.fixture
def result():
    commit({"k8s/web.yaml": deployment(3), "k8s/old.yaml": deployment(2, name="old")})
    write({"k8s/web.yaml": PINNED, "k8s/old.yaml": None})
    return compare(Request(), "main")


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_one_line_if_nothing_changes(output):
    commit({"web.yaml": deployment(3)})
    Path("web.yaml").write_text("# A comment\n" + Path("web.yaml").read_text())
    shown = diff(output=output)
    assert (shown.status, shown.out.count("\n")) == (0, 1)
    assert "no change to placement" in shown.out.lower()


def test_a_comment_has_the_regression_its_picture_and_its_fix_before_the_folds(result):
    shown, _, folded = comparison_markdown(result).partition("<details>")
    parts = [
        "1 regression",
        "`default/web`",
        "before  ●",
        "after   ●●●",
        "**Fix:**",
        "`default/old`",
    ]
    assert [shown.index(each) for each in parts] == sorted(shown.index(each) for each in parts)
    assert "| 1·1·1 → 3·0·0 | lucky → exposed |" in folded


def renamed(result, text, times=1):
    at = FileLine(text, None, 1)
    workload = next(each for each in result.workloads if each.after)
    regression = replace(result.regressions[0], message=text, fix=text, written=at)
    after = workload.after._replace(zones={text: 3})
    ids = [f"{text}{number}" for number in range(times)]
    node = Node(name=text, labels={INSTANCE_TYPE: text, ZONE: text}, allocatable={})
    changes = {"app": text, "after": after, "zones": [text], "new_nodes": [node]}
    finding = result.new_findings[0]._replace(app=text, workload=text, message=text)
    return replace(
        result,
        base=text,
        workloads=[replace(workload, id=each, **changes) for each in ids],
        regressions=[replace(regression, workload=each, app=text) for each in ids],
        new_findings=[finding] * times,
        unchecked=[NotJudged(text, text, at)] * times,
        assumptions=[text] * times,
    )


@pytest.mark.parametrize("name", ODD_NAMES)
def test_names_stay_text(result, name):
    tokens = (
        MarkdownIt("commonmark").enable("table").parse(comparison_markdown(renamed(result, name)))
    )
    leaves = [leaf for each in tokens for leaf in each.children or [each]]
    code = [each for each in leaves if each.type in ("code_inline", "fence")]
    others = "".join(each.content for each in leaves if each not in code)
    assert sum("CANARY" in each.content for each in code) >= 12
    assert not re.search("CANARY|example|@|#1|:smile|/close|<img", others)
    assert sum(each.type == "td_open" for each in tokens) == 7
    text = "".join(
        span.text for line in comparison_text(renamed(result, name), 80) for span in line
    )
    assert text.isprintable()


@pytest.mark.parametrize("name", ["default/Deployment/web", "名" * 5000])
def test_a_huge_change_fits_a_comment_and_says_what_is_left_out(result, name):
    text = comparison_markdown(renamed(result, name, 2000))
    assert len(text.encode()) < 65_536
    assert "2,000 regressions" in text and "more, which" in text
    assert text.count("<details>") == text.count("</details>")


def test_the_text_fits_a_screen(result):
    lines = comparison_text(result, 80)
    assert len(lines) <= 24 and max(map(width_of, lines)) <= 80
    assert len(comparison_text(renamed(result, "default/Deployment/web", 2000), 100)) <= 50


@pytest.mark.parametrize("output", ["text", "json", "markdown"])
@pytest.mark.parametrize("value", ["hunter2", 271828, ["hunter2"], {"hunter2": 271828}])
def test_no_secret_and_no_value_of_a_variable_is_shown(output, value):
    def files(manifest, value):
        manifest = json.loads(json.dumps(manifest))
        container = manifest["spec"]["template"]["spec"]["containers"][0]
        container["env"] = [{"name": "PASSWORD", "value": value}]
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "web"}}
        return {"web.yaml": [manifest, secret | {"stringData": {"password": value}}]}

    shown = changed(files(deployment(3), "hunter1"), files(PINNED, value), output=output)
    assert shown.status == 1
    assert not re.search("hunter|271828", shown.out + shown.err)


def test_the_json_file_beside_another_format(result, tmp_path):
    assert diff("--json-file", tmp_path / "a.json", output="markdown").out.startswith("### ❌")
    assert json.loads((tmp_path / "a.json").read_text()) == diff().json
    assert "No such file" in diff("--json-file", tmp_path / "no" / "a.json").err
