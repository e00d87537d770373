"""The order in which background jobs start, and how their results are delivered."""

import asyncio
import threading
from threading import Event

import pytest

from podgrid_engine.support.interruption import checkpoint
from podgrid_tui import jobs as jobs_module
from podgrid_tui.jobs import Jobs


def with_jobs(script):
    """Runs a script that gets the jobs, and a function that waits until a job has ended."""

    async def run():
        loop, woken = asyncio.get_running_loop(), asyncio.Event()
        jobs = Jobs(lambda: loop.call_soon_threadsafe(woken.set), pytest.fail)

        async def ended(name):
            while name in jobs.running:
                await asyncio.wait_for(woken.wait(), 60)
                woken.clear()
                jobs.deliver()

        await script(jobs, ended)

    asyncio.run(run())


@pytest.mark.parametrize("release", ["end", "cancel", "replace", "hurry"])
def test_a_job_waits_its_turn(release):
    async def script(jobs, ended):
        seen, gate, threads = [], Event(), set(threading.enumerate())
        jobs.run("first", lambda: gate.wait(60), lambda _: None)
        jobs.stream("second", lambda _: ["second"], seen.append, after=["first"])
        jobs.stream("third", lambda _: ["third"], seen.append, after=["no such job"])
        await ended("third")
        assert seen == ["third"]
        {
            "end": gate.set,
            "cancel": lambda: jobs.cancel("first"),
            "replace": lambda: jobs.run("first", lambda: gate.wait(60), lambda _: None),
            "hurry": lambda: jobs.hurry("second"),
        }[release]()
        await ended("second")
        assert seen == ["third", "second"]
        gate.set()
        await ended("first")
        # A job that was replaced or cancelled still reports to the loop.
        for thread in set(threading.enumerate()) - threads:
            thread.join(60)

    with_jobs(script)


def test_a_job_steps_aside_at_each_checkpoint_while_input_is_unread(monkeypatch):
    naps, unread = [], [True] * 3
    monkeypatch.setattr(jobs_module.time, "sleep", naps.append)

    async def script(jobs, ended):
        jobs.has_unread_input = lambda: bool(unread) and unread.pop()
        jobs.run("busy", lambda: [checkpoint() for _ in range(10)], lambda _: None)
        await ended("busy")

    with_jobs(script)
    assert len(naps) == 3


def test_results_that_keep_coming_leave_room_for_keys():
    async def script(jobs, ended):
        calls, gate = [], Event()

        def call():
            calls.append(None)
            if len(calls) < 5:
                jobs.soon("busy", call)

        jobs.run("busy", lambda: gate.wait(60), lambda _: None)
        jobs.soon("busy", call)
        jobs.deliver()
        assert len(calls) == 1
        gate.set()
        await ended("busy")

    with_jobs(script)
