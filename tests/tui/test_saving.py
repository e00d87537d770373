"""Saving, reloading and leaving."""

import shutil
import signal
import sys
import tempfile
import time
from functools import partialmethod
from unittest.mock import Mock

import pytest
import yaml

from podgrid.cli import main
from podgrid.demos import DEMOS
from podgrid_engine.editing import rules_of, step_rule
from podgrid_engine.model.edits import Edit
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.sources.request import Request
from podgrid_engine.support.errors import InputError
from podgrid_tui.app import ExplorerApp
from tests.support.command_line import manifest, podgrid
from tests.support.explorer import demo, files, script_for, use
from tests.support.findings import spread, workload
from tests.support.recordings import RECORDINGS
from tests.support.replicated import deployment, node
from tests.support.rules import WEB
from tests.support.terminal import podgrid_on_a_terminal


@pytest.fixture
def web(tmp_path):
    path = manifest(tmp_path / "web.yaml", deployment(3))
    path.write_text("# Mine.\n" + path.read_text())
    return path


def test_saving_asks_then_changes_only_the_edited_line(web):
    original = web.read_text()

    async def script(user):
        await user.press("+", "w", "enter", "enter", "ctrl+s")
        assert "+  replicas: 4" in user.screen
        assert web.read_text() == original
        await user.press("enter")
        assert web.read_text() == original.replace("replicas: 3", "replicas: 4")
        assert "not saved" not in user.screen
        assert "1 what-if" in user.lines[0]
        await user.press("+", "ctrl+s", "enter")
        assert "replicas: 5" in web.read_text()

    use(files(web), script)


def test_a_file_that_changes_is_reloaded_and_a_broken_one_keeps_the_last_state(web):
    original = web.read_text()

    async def script(user):
        web.write_text(original.replace("replicas: 3", "replicas: 16"))
        await user.until(lambda: "16 pods" in user.screen)
        web.write_text(original + "  broken: [\n")
        await user.until(lambda: user.explorer.follower.troubled)
        assert "16 pods" in user.screen
        assert "web.yaml:" in user.screen
        web.write_text(original)
        await user.until(lambda: "3 pods" in user.lines[0])
        assert not user.explorer.follower.troubled

    use(files(web), script, (160, 48))


def test_a_file_that_changes_while_it_is_being_opened_is_read_again(web, monkeypatch):
    def open_and_be_overtaken(request, found, progress):
        session = open_request(request, found, progress)
        # The clock of files is coarser than the system's.
        time.sleep(0.02)
        web.write_text(web.read_text().replace("replicas: 3", "replicas: 7"))
        return session

    async def script(user):
        await user.until(lambda: "7 pods" in user.lines[0])

    open_request = Request.open_app
    monkeypatch.setattr(Request, "open_app", open_and_be_overtaken)
    use(files(web), script)


def test_a_what_if_on_a_node_that_has_gone_is_dropped(tmp_path):
    nodes = [node("a1", "zone-a"), node("b1", "zone-b")]
    path = manifest(tmp_path / "a.yaml", *nodes, deployment(3))

    async def script(user):
        await user.press("w", "enter", "enter", "+")
        manifest(path, nodes[1], deployment(3))
        await user.until(lambda: "1 node ·" in user.lines[0])
        assert user.notices[0].startswith('Dropped the what-if "Fail')
        assert [type(step) for step in user.explorer.bench.session.steps] == [Edit]

    use(files(path), script, (160, 48))


def test_a_new_file_in_a_folder_is_read(web):
    async def script(user):
        manifest(web.with_name("api.yaml"), deployment(2, name="api"))
        await user.until(lambda: "5 pods" in user.lines[0])

    use(files(web.parent), script)


def test_a_file_changed_meanwhile_is_not_overwritten(web):
    async def script(user):
        await user.press(":freeze", "+")
        web.write_text(theirs := web.read_text() + "# Theirs.\n")
        await user.press("ctrl+s", "enter")
        assert "changed" in user.notices[0]
        assert web.read_text() == theirs
        await user.press("ctrl+r", "ctrl+s", "enter")
        assert web.read_text() == theirs.replace("replicas: 3", "replicas: 4")

    use(files(web), script)


def test_an_edit_follows_its_rule_or_is_dropped_with_a_notice(tmp_path):
    def write(replicas, *spreads):
        return manifest(path, workload(replicas=replicas, topologySpreadConstraints=list(spreads)))

    def step(user, text):
        session = user.explorer.bench.session
        rule = next(each for each in rules_of(session, WEB) if text in str(each.home))
        return step_rule(session, rule, delta=1)

    async def script(user):
        # The second is made before the reload and applied after it, as from an open form.
        user.explorer.bench.apply(step(user, "Spread"))
        await user.settle()
        late = step(user, "Spread")
        write(4, spread(HOSTNAME), spread())
        await user.until(lambda: "4 pods" in user.lines[0])
        user.explorer.bench.apply(late)
        await user.settle()
        await user.press("ctrl+s", "enter")
        saved = yaml.safe_load(path.read_text())["spec"]["template"]["spec"]
        assert saved["topologySpreadConstraints"] == [spread(HOSTNAME), spread(maxSkew=3)]
        user.explorer.bench.apply(step(user, "replicas"))
        write(6, spread())
        await user.until(lambda: "6 pods" in user.lines[0])
        assert user.notices[-1].endswith("replicas of web has changed meanwhile.")

    path = tmp_path / "web.yaml"
    use(files(write(3, spread()), nodes=("3x2",)), script, (160, 48))


def test_an_edit_to_a_dump_becomes_a_patch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    body = workload() | {"status": {"replicas": 3}}
    body["metadata"]["uid"] = "u-1"
    before = (path := manifest(tmp_path / "dump.yaml", body)).read_text()

    async def script(user):
        await user.press("+", "ctrl+s")
        assert "save 1 file" not in user.screen
        await user.press("p")

    use(files(path), script)
    [patch] = tmp_path.glob("*.patch")
    assert (path.read_text(), "replicas: 4" in patch.read_text()) == (before, True)


def test_quitting_with_unsaved_edits_asks_first(web):
    async def script(user):
        await user.press("+", "q")
        assert "unsaved edits" in user.screen
        await user.press("escape", "q", "enter")
        assert "+  replicas: 4" in user.screen
        await user.press("escape", "q", "down")
        assert user.app.return_code is None
        await user.pilot.press("enter")

    assert use(files(web), script).return_code == 0
    assert "replicas: 3" in web.read_text()


def test_an_object_without_a_file_becomes_a_patch_or_goes_to_the_clipboard(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    async def script(user):
        await user.press("a", "enter", "ctrl+s", "y")
        assert "kind: StatefulSet" in user.app.clipboard
        await user.press("ctrl+s", "c")
        assert user.app.clipboard.startswith("kubectl patch")
        assert user.explorer.has_unsaved_edits
        await user.press("ctrl+s", "p")
        assert not user.explorer.has_unsaved_edits
        await user.press("+")
        assert user.explorer.has_unsaved_edits

    use(demo(), script)
    [patch] = tmp_path.iterdir()
    assert "topologySpreadConstraints" in patch.read_text()


def test_a_crash_leaves_the_edits_as_a_patch(web, tmp_path, monkeypatch, capsys):
    async def script(user):
        await user.press("+")
        user.app.jobs.run("doomed", lambda: 1 / 0, print)

    unattended = partialmethod(ExplorerApp.run, headless=True, auto_pilot=script_for(script))
    monkeypatch.setattr(ExplorerApp, "run", unattended)
    for process_wide in ("_favour_the_keyboard", "_unwind_on_signals"):
        monkeypatch.setattr(f"podgrid.cli.explore.{process_wide}", lambda: None)
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "__stderr__", None)
    for name in ("stdin", "stdout"):
        monkeypatch.setattr(sys, name, Mock(wraps=getattr(sys, name), isatty=lambda: True))
    assert main(["-f", str(web)]) == 2
    [patch] = tmp_path.glob("podgrid-*/*")
    assert "replicas: 4" in patch.read_text()
    assert f"unsaved edits are in {patch}" in capsys.readouterr().err


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM])
def test_a_signal_leaves_the_edits_as_a_patch(web, tmp_path, monkeypatch, number):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with podgrid_on_a_terminal("-f", web) as terminal:
        terminal.wait_for("Pending: none")
        terminal.seconds_for("+", "1 edit")
        terminal.process.send_signal(number)
        # As the kernel does when a terminal closes.
        terminal.process.send_signal(signal.SIGCONT)
        leave_the_alternate_screen = "\x1b[?1049l"
        terminal.wait_for(leave_the_alternate_screen, "unsaved edits are in")
        assert terminal.process.wait() == 128 + number
    [patch] = tmp_path.glob("podgrid-*/*")
    assert "replicas: 4" in patch.read_text()


def test_it_can_open_on_a_workload_without_pods(tmp_path):
    async def script(user):
        assert "Rules: idle" in user.screen
        assert "scaled to zero" in user.screen

    path = manifest(tmp_path / "a.yaml", deployment(2), deployment(0, name="idle"))
    use(files(path, select="default/idle"), script)


def test_input_that_cannot_be_opened_ends_the_app_with_its_error(tmp_path):
    async def script(user):
        assert user.explorer is None

    error = use(files(tmp_path / "absent.yaml"), script).return_value
    assert isinstance(error, InputError)
    assert "absent.yaml" in str(error)


def test_without_a_cluster_the_demos_are_offered(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    async def script(user):
        assert "Demos" in user.screen
        await user.press("enter")
        assert "demo production" in user.screen
        await user.press(":demo", "G", "enter")
        assert "demo preferred-region" in user.screen

    use(ExplorerApp(Request(), demos=DEMOS.values()), script)


def test_the_theme_is_remembered():
    async def script(user):
        await user.press(":theme")

    assert use(demo("lucky-spread"), script).theme == "light"
    assert demo().theme == "light"


@pytest.mark.parametrize(
    ("case", "nodes", "wrong"),
    [
        ("kafka-rack", "three-zones.yaml", "wrong-selector.yaml"),
        ("kafka-rack", "three-zones.yaml", "wrong-key.yaml"),
        ("postgres-term-shape", "three-nodes.yaml", "wrong-shape.yaml"),
        ("zone-anti-affinity", "nodes.yaml", "wrong-key.yaml"),
    ],
)
def test_fixes_alone_lead_to_a_saved_file_without_errors(tmp_path, case, nodes, wrong):
    nodes, mine = RECORDINGS / "cases" / case / nodes, tmp_path / wrong
    shutil.copyfile(RECORDINGS / "cases" / case / wrong, mine)
    check = ("check", "-f", nodes, "-f", mine, "--fail-on", "warning")

    async def script(user):
        listing = user.explorer.inspector.findings
        for _ in range(5):
            if listing.findings and listing.findings[0].severity != "note":
                await user.press("f", "g", "enter", "enter")
        await user.press("ctrl+s", "enter")

    assert podgrid(*check).status == 1
    use(files(nodes, mine), script)
    assert podgrid(*check).status == 0
