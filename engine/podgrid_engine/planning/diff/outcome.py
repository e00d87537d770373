"""What a comparison of two revisions finds, as data for every format."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.analysis.verdicts import Verdict
from podgrid_engine.model.document import FileLine
from podgrid_engine.model.node import Node

# Proving a fix is slow, and a reviewer reads only the first few.
MOST_FIXES = 10


class ChangeKind(StrEnum):
    REMOVED = "removed"
    ADDED = "added"
    CHANGED = "changed"
    # Its own objects stay as they are, but another's change reaches it.
    AFFECTED = "affected"


class WorkloadState(NamedTuple):
    # None for a workload with a pod on every node.
    replicas: int | None
    placed: int
    pending: int
    # The zones that have one of its pods.
    zones: Mapping[str, int]
    verdict: Verdict | None


class RolloutOutcome(NamedTuple):
    finishes: bool
    fewest_ready: int


class WorkloadChange(Struct, frozen=True):
    id: str
    app: str
    change: ChangeKind
    before: WorkloadState | None
    after: WorkloadState | None
    # None unless its pods are replaced.
    rollout: RolloutOutcome | None
    # The nodes that an autoscaler would add for its pods.
    new_nodes: Sequence[Node]
    # The line that brings the change about.
    written: FileLine | None
    # All the zones of its cluster, in order.
    zones: Sequence[str]
    # The fields above tell of one run. This is whether it gets stuck from another possible layout.
    can_get_stuck: bool = False


class Regression(Struct, frozen=True):
    app: str
    # None for an app that no longer renders, or an object that makes no pods.
    workload: str | None
    # What `podgrid.io/ignore` must name to accept it.
    rule: str
    message: str
    written: FileLine | None
    # A change that is proved to help, and what it brings about.
    fix: str = ""


class Excuse(NamedTuple):
    """Something that the report shows as worse, and why it is no regression."""

    app: str
    workload: str | None
    rule: str
    message: str
    why: str


class ChangedFinding(NamedTuple):
    app: str
    workload: str | None
    rule: str
    severity: str
    message: str
    written: FileLine | None


class NotJudged(NamedTuple):
    what: str
    why: str
    written: FileLine | None


class RevisionComparison(Struct):
    # The revision as the user typed it, and the commit of the merge base.
    base: str
    commit: str
    total_apps: int
    # Those whose inputs have changed.
    apps: list[str] = []
    workloads: list[WorkloadChange] = []
    regressions: list[Regression] = []
    # Regressions that an annotation or the repository's settings accept.
    accepted: list[Regression] = []
    excused: list[Excuse] = []
    new_findings: list[ChangedFinding] = []
    fixed_findings: list[ChangedFinding] = []
    unchecked: list[NotJudged] = []
    # The node labels that only the change asks for. Each is among the unchecked too.
    assumed_labels: list[str] = []
    assumptions: list[str] = []

    def add(self, other: "RevisionComparison") -> None:
        """Add the comparison of further apps."""
        self.apps += other.apps
        self.workloads += other.workloads
        for each in other.regressions:
            is_early = len(self.regressions) < MOST_FIXES
            self.regressions.append(each if is_early else replace(each, fix=""))
        self.accepted += other.accepted
        self.excused += other.excused
        self.new_findings += other.new_findings
        self.fixed_findings += other.fixed_findings
        self.unchecked += other.unchecked
        self.assumed_labels = list(dict.fromkeys((*self.assumed_labels, *other.assumed_labels)))
        self.assumptions = list(dict.fromkeys((*self.assumptions, *other.assumptions)))
