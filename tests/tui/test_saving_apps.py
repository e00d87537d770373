"""Editing and saving what Helm and kustomize have rendered."""

import shutil
import threading
from pathlib import Path

import pytest

from podgrid_engine.sources.repository import tools
from tests.engine.sources.repository.samples import TEMPLATE, chart, deployment
from tests.support.explorer import repository, use, write_files

pytestmark = pytest.mark.skipif(
    not (shutil.which("helm") and shutil.which("kustomize")), reason="needs helm and kustomize"
)

VALUES = "# How many.\nreplicaCount: 3\n"
CHART = chart("web", values=VALUES)
NO_SPREAD = chart(
    "web", template=TEMPLATE.replace("topologySpreadConstraints", "affinity"), values=VALUES
)
OVERLAY = {
    "base/kustomization.yaml": "resources: [web.yaml]\n",
    "base/web.yaml": deployment(replicas=3),
    "prod/kustomization.yaml": "resources: [../base]\nnamePrefix: prod-\n",
}
NO_VALUE = "The chart has no value for topologySpreadConstraints"


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def runs(monkeypatch):
    """The thread of each run of a tool."""
    threads, run = [], tools._run

    def counted(*arguments):
        threads.append(threading.current_thread())
        return run(*arguments)

    monkeypatch.setattr(tools, "_run", counted)
    return threads


async def save(user):
    await user.press("ctrl+s", "enter")
    await user.until(lambda: "Saved" in user.screen)
    assert "not saved" not in user.lines[0]
    assert not user.explorer.bench.session.edited
    assert user.notices == []


@pytest.mark.parametrize("files", [CHART, OVERLAY], ids=["helm", "kustomize"])
def test_no_key_runs_a_tool_and_the_diff_fills_in_later(files, runs):
    async def script(user):
        assert len(runs) == 1
        await user.press(
            "+", "a", "enter", "+", "r", "enter", "escape", "u", "U", "f", ":goal", "escape"
        )
        assert (len(user.explorer.bench.session.edits), len(runs)) == (4, 1)
        await user.pilot.press("d")
        await user.until(lambda: "rendering again" in user.screen)
        await user.settle()
        assert "values.yaml" in user.screen or "prod/" in user.screen
        assert len(runs) > 1
        assert threading.main_thread() not in runs

    use(repository(files), script, (160, 48))


def test_edits_are_saved_to_the_values_and_none_is_left():
    async def script(user):
        await user.press("+", "a", "enter", "+", "ctrl+s")
        assert "+++ b/web/values.yaml" in user.screen
        await user.press("escape")
        await save(user)
        assert "4 pods" in user.lines[0]
        await user.press("+")
        await save(user)

    use(repository(CHART), script, (120, 40))
    text = Path("web/values.yaml").read_text()
    assert text.startswith("# How many.\nreplicaCount: 4\ntopologySpreadConstraints:")
    assert "maxSkew: 3" in text


def test_edits_are_saved_to_a_new_patch_which_is_then_followed():
    async def script(user):
        await user.press("a", "enter")
        await save(user)
        (new,) = set(Path("prod").iterdir()) - {Path("prod/kustomization.yaml")}
        new.write_text(new.read_text().replace("\nspec:\n", "\nspec:\n  replicas: 9\n"))
        await user.until(lambda: "9 pods" in user.lines[0])

    use(repository(OVERLAY), script)
    assert Path("base/web.yaml").read_text() == OVERLAY["base/web.yaml"]


def test_the_save_screen_says_when_the_base_is_left_alone():
    note = "This overrides base/web.yaml, which is left unchanged."

    async def script(user):
        await user.press("a", "enter", "ctrl+s")
        assert note in user.screen
        await user.press("escape")
        await save(user)
        # The rule is now in the overlay's patch, which is the file that changes.
        await user.press("+", "ctrl+s")
        assert "maxSkew: 2" in user.screen
        assert "This overrides" not in user.screen

    use(repository(OVERLAY), script, (120, 40))


def test_a_proof_does_not_outlive_its_template():
    async def script(user):
        await user.press("+", "ctrl+s")
        loaded = user.explorer.bench.session.loaded
        write_files({"web/templates/db.yaml": deployment("db", "{{ .Values.replicaCount }}")})
        await user.until(lambda: user.explorer.bench.session.loaded is not loaded)
        await user.press("enter")
        assert "have changed meanwhile" in user.notices[0]

    use(repository(CHART), script)
    assert Path("web/values.yaml").read_text() == VALUES


def test_the_first_offer_is_one_that_the_chart_can_hold():
    async def script(user):
        await user.press("a")
        rows = [
            line for line in user.lines if "Prefer different zones" in line or "One per" in line
        ]
        assert ["cannot save" in each for each in rows] == [False, False]
        assert "cannot save" in next(line for line in user.lines if "Spread over zones" in line)
        await user.press("enter")
        await save(user)

    use(repository(NO_SPREAD), script, (100, 48))
    assert "podAntiAffinity" in Path("web/values.yaml").read_text()


def test_a_rule_without_a_value_is_marked_and_its_refusal_loses_nothing():
    async def script(user):
        await user.press("a")
        await user.click("Spread over zones")
        assert NO_VALUE in user.notices[0]
        assert "no save" in next(line for line in user.lines if "▸ spread" in line)
        await user.press("enter")
        assert f"This cannot be saved. {NO_VALUE}" in user.screen
        await user.press("escape", "ctrl+s")
        assert NO_VALUE in user.screen
        await user.press("enter", "escape")
        assert "1 edit, not saved" in user.lines[0]

    use(repository(NO_SPREAD), script, (100, 48))
    assert Path("web/values.yaml").read_text() == VALUES


def test_goals_say_what_the_chart_lacks_and_put_what_it_can_hold_first():
    async def script(user):
        await user.press(":goal")
        assert NO_VALUE in user.screen
        await user.press("enter")
        assert "cannot save" in next(line for line in user.lines if "Spread evenly" in line)
        await user.press("enter")
        await save(user)

    use(repository(NO_SPREAD), script, (120, 40))
    assert "podAntiAffinity" in Path("web/values.yaml").read_text()


def test_a_finding_shows_the_line_of_the_values():
    async def script(user):
        await user.press("f")
        assert "web/values.yaml:5" in user.screen

    spread = "topologySpreadConstraints:\n- topologyKey: zone\n  maxSkew: 0\n"
    values = f"{VALUES}{spread}  whenUnsatisfiable: DoNotSchedule\n"
    use(repository(chart("web", values=values)), script, (120, 40))
