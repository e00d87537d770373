"""A printed kubectl command reaches the cluster that podgrid has read, from any folder."""

import json
import os
import shlex
from pathlib import Path

import pytest
from msgspec.structs import replace

from podgrid_engine.findings.run import check, proven_fixes
from podgrid_engine.model.inventory import Kubectl
from podgrid_engine.planning.size.planner import plan_size
from podgrid_engine.session import Session
from podgrid_engine.sources.loading import SourceSpec, load
from tests.support.findings import running, three_zones, workload
from tests.support.recording import kubeconfig, recorder
from tests.support.sessions import open_objects

PROD = Kubectl("prod", (Path("/configs/prod"),))
START = "kubectl --kubeconfig=/configs/prod --context=prod "


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with recorder(tls=False) as api:
        (path := tmp_path / "my config").write_text(json.dumps(kubeconfig(api.url, {})))
        yield path


def words(**spec):
    return shlex.split(load(SourceSpec(**spec)).kubectl.command("version"))


def test_a_kubeconfig_is_named_only_if_the_flag_gave_it(config, monkeypatch):
    rest = ["--context=test", "version"]
    assert words(kubeconfig=config.name) == ["kubectl", f"--kubeconfig={config}", *rest]
    monkeypatch.setenv("KUBECONFIG", str(config))
    assert words() == ["kubectl", *rest]


def test_a_list_of_kubeconfigs_goes_into_the_environment(config):
    (other := config.with_name("other")).touch()
    both = f"{other}{os.pathsep}{config}"
    assert words(kubeconfig=both) == [f"KUBECONFIG={both}", "kubectl", "--context=test", "version"]


def in_prod(*bodies):
    session = open_objects(*bodies)
    live = {"kubectl": PROD, "listed_kinds": frozenset({"PriorityClass"})}
    return Session.open(replace(session.loaded.inventory, **live), session.options)


def test_the_commands_of_a_plan_name_it():
    commands = plan_size(in_prod(*three_zones(), *running(workload(replicas=1), "a1"))).commands
    assert {each[: len(START)] for each in commands} == {START}


def test_the_command_of_a_fix_names_it():
    session = in_prod(*three_zones(), workload(priorityClassName="platform"))
    outcomes = [fix.outcome for each in check(session) for fix in proven_fixes(session, each)]
    assert f"run: {START}create priorityclass platform" in "\n".join(outcomes)


def test_every_command_of_a_line_names_it_and_quoted_text_stays():
    text = shlex.quote("it's | kubectl x")
    assert PROD.completed(f"echo {text} | kubectl create -f - && kubectl get kubectl x") == (
        f"echo {text} | {START}create -f - && {START}get kubectl x"
    )
