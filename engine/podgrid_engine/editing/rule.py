"""One placement rule of one workload, and what every kind of rule can do."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct

from podgrid_engine.editing.fields import FormField
from podgrid_engine.model.paths import FieldPath, value_at
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.session import Session
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.text import counted


class Strength(StrEnum):
    REQUIRED = "required"
    PREFERRED = "preferred"


class Level(StrEnum):
    """Which of Admiralty's two decisions a rule takes part in."""

    CLUSTER = "cluster"
    NODE = "node"
    NEITHER = "unused"


class Matches(NamedTuple):
    number: int
    noun: str

    def __str__(self) -> str:
        return counted(self.number, self.noun)


class Rule(Struct, frozen=True, eq=False):
    kind: "RuleKind"
    workload: Workload
    # The list that it is an entry of, or the field that it is, within the pod template.
    home: FieldPath
    # As written.
    value: Any
    # Its place among the rules of that home, counting those that are off. None until it is added.
    slot: int | None = None
    on: bool = True
    # Why it cannot be edited, if so.
    read_only: str = ""
    # A rule that is off, or not the user's, is nowhere.
    location: Location | None = None
    matches: Matches | None = None
    # Whether it is written in Admiralty's annotation for the proxy pod, not in the pod spec.
    annotated: bool = False
    # Only where Admiralty places the pods.
    level: Level | None = None

    @property
    def strength(self) -> Strength | None:
        return self.kind.strength(self)

    @property
    def summary(self) -> str:
        return self.kind.summary(self)

    @property
    def detail(self) -> str:
        """What a narrow row can do without."""
        return self.kind.detail(self)

    @property
    def dial(self) -> FormField | None:
        """The field that + and − change."""
        return self.kind.dial(self)


class RuleKind:
    # For a row, and for a sentence.
    name: str
    title: str
    # Whether a home is a list of rules.
    listed = True
    # Whether it can be switched off and deleted.
    removable = True
    # The field that a form starts in.
    main_field = ""

    def homes(self, workload: Workload) -> Sequence[FieldPath]:
        raise NotImplementedError

    def fields(self, rule: Rule) -> Sequence[FormField]:
        raise NotImplementedError

    def summary(self, rule: Rule) -> str:
        return ""

    def detail(self, rule: Rule) -> str:
        return ""

    def locate(self, workload: Workload, home: FieldPath) -> Location | None:
        return workload.locate(home)

    def effective(self, workload: Workload, home: FieldPath) -> Any:
        """What the pods get, whoever wrote it."""
        return value_at(workload.template, home)

    def implied(self, workload: Workload) -> Any:
        """What counts as the user's own value where none is written."""
        return None

    def strength(self, rule: Rule) -> Strength | None:
        return None

    def flipped(self, rule: Rule) -> Rule:
        raise InputError(f"The {self.title} has no required and preferred forms")

    def joined(self, rule: Rule, neighbour: Any) -> Any:
        """`neighbour` with a flipped rule folded in, if it must not just stand beside it."""
        return None

    def deleted(self, rule: Rule) -> Rule | None:
        """What deleting it leaves."""
        return None

    def dial(self, rule: Rule) -> FormField | None:
        return None

    def matches(self, session: Session, rule: Rule) -> Matches | None:
        return None
