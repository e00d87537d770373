"""The stretches between checkpoints while the explorer seeks findings, for which a key waits."""

import time
from itertools import pairwise

import numpy as np

from podgrid.engine.findings.check import checking
from podgrid.engine.interruption import supervisor
from tests.benchmarks.scenarios import session_with

TARGET = "a few ms"


def run(size, meter):
    session, moments = session_with(size), []
    selected = max(session.placement.workloads)
    supervisor.set(lambda: moments.append(time.thread_time()))
    with meter.timing():
        *_, findings = checking(session, selected)
    gaps = np.array([later - earlier for earlier, later in pairwise(moments)]) * 1000
    return (
        f"{len(findings):,} findings; {len(gaps):,} stretches, {(gaps > 5).sum():,} over 5 ms, "
        f"the longest {gaps.max():.0f} ms"
    )
