"""What every plan has: steps that the explorer can take, and commands that the user can run."""

from collections.abc import Sequence

from msgspec import Struct

from podgrid_engine.model.edits import Edit
from podgrid_engine.model.labels import DO_NOT_DISRUPT, SAFE_TO_EVICT
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.refusal import Refusal
from podgrid_engine.model.workload import Workload
from podgrid_engine.session import Session
from podgrid_engine.simulation.simulation import Simulation, WhatIf
from podgrid_engine.whatif.downtime import what_goes_down
from podgrid_engine.whatif.drain import StuckDrain
from podgrid_engine.whatif.nodes import settled
from podgrid_engine.whatif.proof import Fix
from podgrid_engine.whatif.rollout import refusal_verdict

_AGAINST_EVICTION = {DO_NOT_DISRUPT: "true", SAFE_TO_EVICT: "false"}
# The kinds whose status counts ready pods.
_COUNTING = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet")


class Plan(Fix, frozen=True, kw_only=True):
    """A list of ordinary session steps that has been played through the scheduler.

    The `title` is imperative, as in "Evict 3 pods". The `outcome` is the answer in one sentence.
    A plan that finds nothing to do has no steps. Each kind of plan adds its own fields.
    """

    # Shell lines that carry it out, in order. podgrid only prints them.
    commands: Sequence[str] = ()
    # Whole sentences on what it leaves undone, and on what it costs.
    notes: Sequence[str] = ()
    # Whether something is left that the user has to deal with, which gives exit status 1.
    has_problem: bool = False
    # Whether the search ran out of effort, so that a better plan may exist.
    cut_short: bool = False

    def as_one_step(self) -> WhatIf:
        """For the explorer, where one key should undo the whole plan. It leaves out any edits."""
        what_ifs = tuple(step for step in self.steps if not isinstance(step, Edit))
        return WhatIfSequence(self.title, what_ifs)


class WhatIfSequence(Struct, frozen=True):
    title: str
    what_ifs: tuple[WhatIf, ...]

    def rehearse(self, simulation: Simulation) -> str:
        before = simulation.result()
        for each in self.what_ifs:
            each.rehearse(simulation)
        # An upgrade may have blockers, and the cluster may have changed since any plan was made.
        refused = simulation.state.refusals[len(before.end.refusals) :]
        headline = "Rehearsed past that point" if refused else "The plan is carried out"
        sentences = [*map(_in_words, refused[:1]), settled(simulation, before, headline)]
        if down := what_goes_down(before, simulation.result()):
            sentences.append(f"Meanwhile {down}.")
        return " ".join(sentences)


def _in_words(refusal: Refusal) -> str:
    """A drain's message is whole without the budget's field, and one pod of many will do."""
    if isinstance(refusal, StuckDrain):
        return f"The plan is blocked. It {refusal.violations[0].message}."
    return refusal_verdict([refusal])


def annotation_against_eviction(pod: Pod) -> str:
    """As KEY=VALUE, if its owner has asked that it not be moved. kubectl would move it anyway."""
    found = (each for each in _AGAINST_EVICTION.items() if pod.annotations.get(each[0]) == each[1])
    return "=".join(next(found, ()))


def kubectl(session: Session, *arguments: str) -> str:
    return session.loaded.inventory.kubectl.command(*arguments)


def kubectl_wait(session: Session, namespace: str, condition: str, *target: str) -> str:
    scope = f"--namespace={namespace}"
    return kubectl(session, "wait", scope, *target, f"--for={condition}", "--timeout=10m")


def readiness_wait(session: Session, workload: Workload, ready: int) -> str:
    """A command that waits until the workload has so many ready pods again."""
    if workload.kind in _COUNTING:
        count = f"jsonpath={{.status.readyReplicas}}={ready}"
        target = f"{workload.kind.lower()}/{workload.name}"
        return kubectl_wait(session, workload.namespace, count, target)
    selector = "--selector=" + ",".join(map("=".join, workload.labels.items()))
    return kubectl_wait(session, workload.namespace, "condition=Ready", "pod", selector)
