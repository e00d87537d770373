"""`check` and `diff` print the same for a repository, however many cores work on its apps."""

import json
import os
import subprocess
import sys
from contextlib import redirect_stdout
from io import StringIO

import pytest
import yaml

from podgrid.cli import main
from podgrid.cli.check_report import Report
from podgrid_engine.planning.diff.outcome import MOST_FIXES
from podgrid_engine.support import workers
from tests.support.findings import workload

COMMANDS = (["check", ".", "-o", "json"], ["diff", "--base", "main", "-o", "json"])


def write_app(root, folder, *bodies):
    (root / folder).mkdir(exist_ok=True)
    settings = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "shared"}}
    # An object that they all define makes each folder an app of its own.
    settings["spec"] = {"ports": [{"port": 80, "name": folder}]}
    (root / folder / "app.yaml").write_text(yaml.safe_dump_all([settings, *bodies]))


def deployment(name, **spec):
    body = workload(name=name, **spec)
    body["spec"]["replicas"] = 1
    return body


@pytest.fixture
def repository(tmp_path):
    def write(**spec):
        for folder in ("a", "b", "c"):
            write_app(tmp_path, folder, *(deployment(f"{folder}{n}", **spec) for n in range(4)))

    write()
    for folder in ("d", "f", "g"):
        write_app(tmp_path, folder, deployment(folder))
    for folder in ("e", "h"):
        write_app(tmp_path, folder, deployment("twice"))
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for arguments in (("init", "-b", "main"), ("add", "."), (*author, "commit", "-m", "Start")):
        subprocess.run(["git", *arguments], cwd=tmp_path, check=True, capture_output=True)
    write(priorityClassName="high", nodeName="No Name")
    return tmp_path


def printed_by_commands():
    with redirect_stdout(StringIO()) as output:
        statuses = list(map(main, COMMANDS))
    return [statuses, output.getvalue()]


def print_with_workers():
    """The commands ask for a worker for each core, so here they are given three at once."""
    permit, added, add = workers._Permit(3, 0), [], Report.add
    workers._Permit = lambda *_: permit
    Report.add = lambda self, session, *args, **kw: (
        added.append(session.loaded.inventory.app.name) or add(self, session, *args, **kw)
    )
    print(json.dumps([printed_by_commands(), added]))


def test_workers_change_nothing_that_is_printed(repository, monkeypatch):
    monkeypatch.chdir(repository)
    # A test runner's threads rule forks out, so that run needs a process of its own.
    code = f"import {__name__} as tests; tests.print_with_workers()"
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(sys.path),
        "OPENBLAS_NUM_THREADS": "1",
    }
    output = subprocess.check_output([sys.executable, "-c", code], env=environment)
    printed, checked_in_order = json.loads(output)
    monkeypatch.setattr(workers, "_has_one_thread", lambda: False)
    assert printed == printed_by_commands()
    assert checked_in_order == ["a", "b", "c", "e", "h"] or sys.platform != "linux"
    comparison = json.loads(printed[1][printed[1].index("\n}\n") + 3 :])
    assert len(comparison["regressions"]) > MOST_FIXES
