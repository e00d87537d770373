"""Each case runs in a process of its own, since a test runner's threads rule forks out."""

import subprocess
import sys

import pytest

START = """
import os, threading
from podgrid_engine.support import shortcuts, workers
def results(work, count=6):
    return [result for _, result in workers.ahead(work, range(count))]
def forked():
    return workers.allowed(2, seconds_alone=0)
"""
CASES = {
    "results come in order, from other processes": """
with forked():
    found = results(lambda each: (each, os.getpid()))
assert [each for each, _ in found] == [0, 1, 2, 3, 4, 5]
assert os.getpid() not in {pid for _, pid in found}
with forked():
    assert results(str, 2000) == list(map(str, range(2000)))
    assert results(lambda each: "x" * 200_000, 3) == ["x" * 200_000] * 3
""",
    "a slow item holds up no other": """
waiting, signal = os.pipe()
def work(each):
    if each == 0:
        os.read(waiting, 1)
    if each == 5:
        os.write(signal, b".")
    return os.getpid()
with forked():
    first, *others = results(work)
assert first not in others
""",
    "what fails or cannot be sent is left to the caller": """
with forked():
    assert results(lambda each: 6 // each, 3) == [None, 6, 3]
    assert results(lambda each: each or (lambda: 0), 3) == [None, 1, 2]
    assert results(lambda each: os._exit(1) if each == 2 else each) == [0, 1, None, 3, 4, 5]
    assert results(lambda each: os._exit(1)) == [None] * 6
""",
    "nothing is forked unasked, without shortcuts, or beside a thread": """
assert results(str) == [None] * 6
with forked():
    with shortcuts.disabled():
        assert results(str) == [None] * 6
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    assert results(str) == [None] * 6
""",
    "no worker outlives a loop that is given up": """
with forked():
    loop = workers.ahead(lambda each: threading.Event().wait() if each else os.getpid(), range(4))
    _, pid = next(loop)
    loop.close()
assert not os.path.exists(f"/proc/{pid}")
""",
}


@pytest.mark.skipif(sys.platform != "linux", reason="podgrid forks only on Linux")
@pytest.mark.parametrize("case", CASES)
def test_workers(case):
    subprocess.run([sys.executable, "-c", START + CASES[case]], check=True, timeout=60)
