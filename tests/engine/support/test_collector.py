import gc
import subprocess
import sys
import weakref

import pytest

from podgrid_engine.findings.run import check
from podgrid_engine.support import collector
from tests.support.random_clusters import RandomCluster
from tests.support.sessions import open_objects


@pytest.fixture
def every_input_is_large(monkeypatch):
    monkeypatch.setattr(collector, "_LARGE", -(10**9))
    monkeypatch.setattr(collector, "_FROZEN", collector._FrozenObjects())
    yield
    gc.unfreeze()


def test_a_small_input_stays_in_the_collectors_sight():
    frozen = gc.get_freeze_count()
    with collector.collector_paused():
        assert not gc.isenabled()
    assert gc.isenabled()
    assert gc.get_freeze_count() <= frozen


def test_a_large_cluster_is_freed_once_a_reload_has_replaced_it(every_input_is_large):
    session = open_objects(*RandomCluster(0).objects)
    findings, old = check(session), weakref.ref(session.loaded.found)
    assert findings
    session = session.reloaded(session.loaded.inventory)
    assert gc.get_freeze_count()
    del findings
    assert old() is None


def test_cycles_out_of_sight_are_collected_once_memory_has_grown(every_input_is_large, monkeypatch):
    def cycle():
        pass

    cycle.itself, reference = cycle, weakref.ref(cycle)
    monkeypatch.setattr(collector, "_MOST_GROWTH", 0.5)
    with collector.collector_paused():
        pass
    del cycle
    gc.collect()
    assert reference()
    with collector.collector_paused():
        pass
    assert reference() is None


def test_what_piles_up_after_a_large_input_is_not_searched_again(every_input_is_large, monkeypatch):
    with collector.collector_paused():
        pass
    monkeypatch.setattr(collector, "_LARGE", 10**9)
    frozen = gc.get_freeze_count()
    kept = [[] for _ in range(2 * collector._MOST_IN_SIGHT)]
    with collector.collector_paused():
        pass
    assert gc.get_freeze_count() > frozen + len(kept) / 2


def test_the_collector_gets_its_pace_back_even_after_an_error():
    usual, inside = gc.get_threshold(), []

    def fail():
        with collector.collector_slowed():
            inside.extend(gc.get_threshold())
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert inside[0] > usual[0]
    assert gc.get_threshold() == usual


@pytest.mark.parametrize(("scope", "output"), [("ending_process", ""), ("nullcontext", "freed\n")])
def test_only_an_ending_process_leaves_a_value_unfreed(scope, output):
    program = f"""
import os
from contextlib import nullcontext
from podgrid_engine.support.collector import ending_process, left_to_exit
class Large:
    def __del__(self, write=os.write): write(1, b"freed\\n")
with {scope}():
    left_to_exit(Large())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == output
