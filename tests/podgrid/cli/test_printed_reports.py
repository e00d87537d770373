import sys

import pytest

from podgrid.cli import output
from podgrid_engine.model.labels import ZONE
from podgrid_engine.support.interruption import checkpoint, supervisor
from tests.support.command_line import manifest, podgrid
from tests.support.replicated import deployment, node, spread

NODES = [node(f"{zone}{number}", zone) for zone in "abc" for number in (1, 2)]


@pytest.fixture
def cluster(tmp_path):
    """The worse a workload is, the later its name comes in the alphabet."""
    return manifest(
        tmp_path / "cluster.yaml",
        *NODES,
        *(deployment(1, f"alone{number}", nodeSelector={ZONE: "c"}) for number in range(5)),
        deployment(3, "even", topologySpreadConstraints=[spread(ZONE, app="even")]),
        deployment(2, "pinned", nodeSelector={ZONE: "a"}),
        deployment(1, "vast", cpu="900"),
    )


def paragraphs(result):
    return [each.splitlines() for each in result.out.split("\n\n")]


def test_place_leads_with_the_worst_and_folds_the_rest(cluster):
    title, verdicts, grid, *_ = paragraphs(podgrid("place", "-f", cluster))
    assert title[1] == "✗ 1 stuck  ▲ 1 exposed  ○ 5 single  ~ 1 lucky"
    assert [line.split()[:3] for line in verdicts if not line.startswith(" ")] == [
        ["✗", "default/vast", "0·0·0"],
        ["▲", "default/pinned", "2·0·0"],
        ["○", "5", "with"],
        ["~", "1", "fine"],
    ]
    assert "a1" in "".join(grid)


def test_after_a_what_if_the_touched_workloads_and_their_odds_come_first(cluster):
    result = podgrid("place", "-f", cluster, "--scale", "even=6", "--runs", "3")
    _, changed, odds, others, *_ = paragraphs(result)
    assert changed[0].startswith("Scale ") and "default/even  1·1·1 → 2·2·2" in changed[1]
    assert odds[0] == "default/Deployment/even in 3 runs" and len(odds) == 3
    assert others[0] == "Not touched:" and others[1].startswith("✗ default/vast")


def test_explain_keeps_the_scores_for_details(cluster):
    brief, full = (podgrid("explain", "pinned", "-f", cluster, *x).out for x in ([], ["--details"]))
    assert "\ntotal " in full and "\ntotal " not in brief and "--details" in brief


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_moves_on_a_terminal_and_is_absent_from_a_pipe(is_terminal, monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(output, "monotonic", lambda: now[0])
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    with output.progress_line() as progress:
        progress("Placing")
        for now[0] in (0.5, 2.2, 2.4):
            checkpoint()
    shown = ["", "Placing", "Placing (2 s)", ""] if is_terminal else [""]
    assert capsys.readouterr().err.split("\r\x1b[K") == shown
    assert supervisor.get() is None


def test_resilience_is_worst_first_and_folds_what_is_fine(cluster):
    _, table, *_ = paragraphs(podgrid("resilience", "-f", cluster))
    assert [line.split()[1] for line in table[1:3]] == ["default/vast", "default/pinned"]
    assert " ".join(table[2].split()[2:]) == "all in one zone a 0/2 – 2 Pending"


def test_markdown_folds_too_but_json_and_all_leave_nothing_out(tmp_path):
    fine = (deployment(1, f"alone{number}") for number in range(5))
    path = manifest(tmp_path / "c.yaml", *NODES, *fine, deployment(2, nodeSelector={ZONE: "a"}))
    assert "\n○ 5 with one replica: default/alone0, " in podgrid("resilience", "-f", path).out
    markdown = podgrid("resilience", "-f", path, "-o", "markdown").out
    assert markdown.count("\n| `") == 1 and "\n- 5 with one replica: `default/alone0`" in markdown
    assert len(podgrid("resilience", "-f", path, "-o", "json").json["workloads"]) == 6
    assert podgrid("resilience", "-f", path, "--all").out.count(" single: ") == 5


@pytest.mark.parametrize("quorum", ["true", "false"])
def test_a_lost_majority_is_mentioned_only_where_it_matters(quorum, tmp_path):
    web = deployment(2, topologySpreadConstraints=[spread(ZONE)])
    web["metadata"]["annotations"] = {"podgrid.io/quorum": quorum}
    out = podgrid("resilience", "-f", manifest(tmp_path / "c.yaml", *NODES, web)).out
    assert ("1/2, no quorum" in out) == ("1 can lose quorum" in out) == (quorum == "true")


def test_a_refused_object_is_named_before_the_grid(tmp_path):
    path = manifest(tmp_path / "c.yaml", *NODES, deployment(-1))
    assert paragraphs(podgrid("place", "-f", path))[1][0].startswith(
        "Refused default/Deployment/web"
    )


def test_a_what_if_and_its_steps_call_nodes_what_the_grid_does(tmp_path):
    names = [f"ip-10-0-{n}-5.ec2.internal" for n in (1, 2)]
    path = manifest(tmp_path / "c.yaml", *map(node, names, "ab"), deployment(2, "web"))
    out = podgrid("place", "-f", path, "--drain", names[0], "--timeline").out
    assert "Drain node 1-5" in out and "Node 1-5 is cordoned" in out
    assert "ec2.internal" not in out
