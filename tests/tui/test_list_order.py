"""The list and the title follow the verdicts one change at a time, and must end up exact."""

from collections import Counter
from random import Random

from podgrid_engine.analysis.verdicts import VerdictLevel, verdicts
from podgrid_tui.panels.workload_rows import WorstFirst
from tests.support.explorer import demo, use


def test_moves_and_counts_agree_with_working_everything_out():
    async def script(user):
        board, everyone = user.explorer.verdicts, user.explorer.placement.workloads
        for keys in (["plus"], ["minus", "minus"], ["u"]):
            await user.burst(*keys)
            wanted = verdicts(user.explorer.bench.session)
            assert {id_: each.verdict for id_, each in board.standings.items()} == wanted
            assert board.counts == Counter(each.level for each in wanted.values())
        workloads, random = list(everyone.values()), Random(0)
        focus, ranks = workloads[0].namespace, {}
        order = WorstFirst(workloads, ranks, focus)
        choices = [None, *((each.rank, 0, -faults) for each in VerdictLevel for faults in (1, 2))]
        for _ in range(200):
            moved = random.choice(workloads)
            ranks[moved.id] = random.choice(choices)
            order.move(moved, ranks[moved.id])
            assert order.rows(fold=True) == WorstFirst(workloads, ranks, focus).rows(fold=True)

    use(demo(), script)
