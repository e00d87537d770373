"""The one way to propose a change and prove it: take its steps, place again, and judge the result.

The remedy for a pending pod, the fixes of a finding, the answers to a goal and the first rule that
the editor offers are all suggestions. They differ only in their aim.
"""

from collections import Counter
from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.editing.one_key import Apply
from podgrid_engine.model.document import ObjectKey
from podgrid_engine.model.edits import Edit
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.multicluster.names import SOURCE, cluster_of, unqualified
from podgrid_engine.session import Session, Step
from podgrid_engine.support.errors import InputError
from podgrid_engine.whatif.unseen_volumes import volume_caveat


class Intent(IntEnum):
    """How much of what the author meant a change keeps. Fixes are offered in this order."""

    # It removes the cause, and keeps every guarantee.
    REPAIRS = 1
    # It keeps every rule, and costs money.
    ADDS_CAPACITY = 2
    # It weakens a rule, or asks for less.
    LOOSENS = 3
    # It gives up data, or another workload's pods.
    DISCARDS = 4


class Suggestion(Struct, frozen=True):
    """A change that may do some good. The user sees it only once it is proved to."""

    # Imperative, as in "Set topologyKey to kubernetes.io/hostname".
    title: str
    # Edits, or what-ifs such as adding a node.
    steps: tuple[Step, ...]
    # Whether it only repairs what the author evidently meant.
    safe: bool = False
    # What it gives up that placing again does not show.
    price: str = ""
    # Whether it may take the room of other workloads' pods, which is then part of its price.
    displaces: bool = False
    # Of the suggestions with one family name, only the first that is proved is offered.
    family: str = ""
    # Whether it puts right a name that just misses, which is worth offering even if it is a guess.
    respells: bool = False
    # Set it where `rank` would guess wrong.
    intent: Intent | None = None
    # For an action, the command line that carries it out.
    command: str = ""
    # The node or the namespace that the command is about, which says what cluster to run it in.
    node: str = ""
    namespace: str = ""

    @property
    def rank(self) -> Intent:
        """Unless it says otherwise, a change that has a price is taken to loosen something."""
        repairs = self.safe or self.respells or not self.price
        return self.intent or (Intent.REPAIRS if repairs else Intent.LOOSENS)

    @property
    def edit(self) -> Edit:
        """What it changes in the manifests. That is nothing if all its steps are what-ifs."""
        edits = [step for step in self.steps if isinstance(step, Edit)]
        if len(edits) == 1:
            return edits[0]
        return Edit(self.title, tuple(change for each in edits for change in each.changes))


def how_to_run(suggestion: Suggestion, loaded: Cluster) -> str:
    """Say what command to run, and where. Empty if there is none, or its node is invented."""
    if not suggestion.command:
        return ""
    clusters, name = cluster_set(loaded).clusters, cluster_of(suggestion.namespace) or SOURCE
    if node := suggestion.node:
        # A node's name says its cluster only if two clusters have that name.
        key = ObjectKey("", "Node", "", unqualified(node))
        suspects = [home] if (home := cluster_of(node)) else sorted(clusters)
        homes = [each for each in suspects if key in clusters[each].inventory.documents]
        if not homes:
            return ""
        name = homes[0]
    kubectl = clusters[name].inventory.kubectl
    where = "" if name == SOURCE or kubectl.context else f" in the cluster {name}"
    return f"run{where}: {kubectl.completed(suggestion.command)}"


class Fix(Suggestion, frozen=True, kw_only=True):
    """A suggestion that is proved, with words for what it brings about."""

    outcome: str
    # A clause on where the proof does not hold. The outcome, or an action's price, has it too.
    caveat: str = ""

    @property
    def suggestion(self) -> Suggestion:
        """Without its outcome, to be tried for another aim."""
        return Suggestion(**{name: getattr(self, name) for name in Suggestion.__struct_fields__})


class Trial(NamedTuple):
    """A suggestion, and the sessions without it and with it."""

    suggestion: Suggestion
    session: Session
    # With the steps taken, as it would really come about: by a rollout, if a template changes.
    rolled: Session
    # The pair that is judged: the two above, or the same with changed workloads created anew.
    before: Session
    after: Session

    @property
    def caveat(self) -> str:
        return volume_caveat(self.session, self.rolled) if self.suggestion.edit.changes else ""

    def fix(self, outcome: str) -> Fix:
        caveat = self.caveat
        outcome = "; ".join(filter(None, [outcome, caveat]))
        return Fix(**asdict(self.suggestion), outcome=outcome, caveat=caveat)


class Aim:
    """What a suggestion has to achieve in one session."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def baseline(self, suggestion: Suggestion) -> Session | None:
        """The session from scratch, if that is where to judge. None judges the rollout."""
        return None

    def is_met(self, trial: Trial) -> bool:
        raise NotImplementedError

    def is_harmed(self, trial: Trial) -> bool:
        """Whether the suggestion breaks something. At the least, no more pods may be Pending."""
        return not trial.suggestion.displaces and bool(newly_stuck(trial.before, trial.after))


def prove(suggestion: Suggestion, aim: Aim, apply: Apply = Session.apply) -> Trial | None:
    """The trial of a suggestion that meets the aim and breaks nothing, else None.

    `apply` is how the caller would take an edit.
    """
    session = rolled = aim.session
    try:
        for step in suggestion.steps:
            rolled = apply(rolled, step) if isinstance(step, Edit) else rolled.apply(step)
        fresh = aim.baseline(suggestion)
        after = from_scratch(rolled) if fresh else rolled
        trial = Trial(suggestion, session, rolled, fresh or session, after)
        return trial if aim.is_met(trial) and not aim.is_harmed(trial) else None
    except (RefusedError, InputError):
        # The API server would refuse an edit, or a what-if has nothing to act on.
        return None


def from_scratch(session: Session) -> Session:
    """The session with changed workloads created anew. Itself, if nothing is rolling out."""
    cluster = session.cluster
    rolling = any(
        each.template_changed and cluster.found.pods_of(each.id)
        for each in cluster.edited_workloads
    )
    if session.options.from_scratch or not rolling:
        return session
    return session.with_options(seed=session.options.seed, from_scratch=True)


def stuck(session: Session) -> Counter[str]:
    """How many pods of each workload have no node, or cannot start on theirs."""
    placement = session.placement
    return Counter(pod.workload for pod in (*placement.unplaced, *placement.unstarted))


def newly_stuck(before: Session, after: Session) -> Counter[str]:
    """How many more pods of each workload are stuck."""
    return stuck(after) - stuck(before)
