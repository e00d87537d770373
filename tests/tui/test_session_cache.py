"""What the explorer keeps of its results, and what it lets go."""

import gc
import weakref
from unittest.mock import Mock

import pytest

from podgrid_engine import session as session_module
from podgrid_engine.model.edits import Change, Edit
from podgrid_engine.multicluster import loading
from podgrid_engine.session import Session
from podgrid_tui.panels.inspector import Inspector
from podgrid_tui.session_cache import MOST_RECENT
from podgrid_tui.workbench import Workbench
from tests.engine.sources.repository.samples import deployment
from tests.support.clusters import WEB, nodes_of
from tests.support.explorer import files, use
from tests.support.findings import node, opened, workload


class JobsAtOnce:
    def run(self, name, work, done, **_):
        done(work())

    def cancel(self, name):
        pass

    def hold_back(self):
        pass


@pytest.fixture
def bench():
    session = opened(node("n1"), node("n2"), workload(replicas=1), workload("other", 1))
    return Workbench(session, "", JobsAtOnce(), Mock())


@pytest.fixture
def forbid_placing(monkeypatch):
    return lambda: monkeypatch.setattr(session_module, "place_after", None)


def scale(bench, replicas, id_=WEB):
    location = bench.session.cluster.workloads[id_].replicas_at
    return Edit(f"scale to {replicas}", (Change.at(location, replicas),))


def count(bench):
    return len(bench.frame.placement.pods_of(WEB))


def alive(references):
    gc.collect()
    return [index for index, each in enumerate(references) if each() is not None]


def test_only_the_first_and_the_recent_results_are_kept(bench):
    placements, clusters = [weakref.ref(bench.session.placement)], []
    for replicas in range(2, 42):
        bench.apply(scale(bench, replicas))
        placements.append(weakref.ref(bench.session.placement))
        clusters.append(weakref.ref(bench.session.cluster))
    assert alive(placements) == [0, *range(41 - MOST_RECENT, 41)]
    assert len(alive(clusters)) == MOST_RECENT
    for replicas in range(40, 0, -1):
        bench.undo()
        assert count(bench) == replicas


def test_recent_steps_are_undone_and_redone_without_placing(bench, forbid_placing):
    for replicas in range(2, 31):
        bench.apply(scale(bench, replicas))
    forbid_placing()
    for _ in range(MOST_RECENT - 1):
        bench.undo()
    assert count(bench) == 31 - MOST_RECENT
    for _ in range(MOST_RECENT - 1):
        bench.redo()
    assert count(bench) == 30
    bench.flip()
    assert count(bench) == 1


def test_an_edit_builds_from_the_last_steps_cluster(bench):
    bench.apply(scale(bench, 2, "default/Deployment/other"))
    bench.apply(scale(bench, 3))
    bench.undo()
    last = bench.session.cluster
    bench.apply(scale(bench, 4))
    other = "default/Deployment/other"
    assert bench.session.cluster.workloads[other] is last.workloads[other]


def test_an_edit_that_was_placed_ahead_is_not_placed_again(bench, forbid_placing):
    anew = nodes_of(Session(bench.session.loaded, (scale(bench, 3),)))
    bench.place_ahead(bench.session, [scale(bench, each) for each in (3, -1, 0)])
    forbid_placing()
    bench.apply(scale(bench, 3))
    assert (nodes_of(bench.session), len(anew)) == (anew, 3)


def test_a_preview_is_not_placed_again_when_it_is_taken(bench, forbid_placing):
    bench.preview(edit := scale(bench, 3))
    forbid_placing()
    bench.apply(edit)
    assert (count(bench), len(bench.session.steps)) == (3, 1)


def test_other_options_free_every_earlier_result(bench):
    placements = []
    for replicas in range(2, 6):
        placements.append(weakref.ref(bench.session.placement))
        bench.apply(scale(bench, replicas))
    bench.set_options("Another seed", seed=1)
    assert alive(placements) == []


@pytest.mark.parametrize(
    "keys",
    [["enter", "plus", "enter"], ["a", *["down"] * 6, "enter", "enter"]],
    ids=["changed in a form", "added in a form"],
)
def test_an_edit_is_built_once_to_be_validated_previewed_and_taken(keys, monkeypatch, tmp_path):
    built, edited_cluster = [], loading._edited

    def counted(cluster, documents, apply):
        built.append([each.body for each in documents])
        return edited_cluster(cluster, documents, apply)

    async def script(user):
        await user.press("enter", *keys)
        (edited,) = user.explorer.bench.session.edited
        assert built.count([edited.body]) == 1

    # Findings and placing ahead try edits of their own.
    monkeypatch.setattr(Workbench, "place_ahead", lambda *_, **__: None)
    monkeypatch.setattr(Inspector, "_seek_findings", lambda *_, **__: None)
    monkeypatch.setattr(loading, "_edited", counted)
    (path := tmp_path / "web.yaml").write_text(deployment())
    use(files(path), script)
