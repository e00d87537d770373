"""A finding is one fault, with the suggestions that may cure it."""

from collections.abc import Callable, Hashable, Iterable
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.model.document import FileLine
from podgrid_engine.model.workload import Location
from podgrid_engine.support.struct_fields import compared_without, shown_without
from podgrid_engine.whatif.proof import Suggestion

# Symptoms that several checks can account for. Any word that two checks agree on will do.
PENDING = "pending"
SHARED_NODE = "shared-node"
SHARED_ZONE = "shared-zone"
# The regressions that no check stands for. They are ignored by name, as findings are.
WORSE_VERDICT, SINGLE_REPLICA = "worse-verdict", "single-replica"


class Severity(StrEnum):
    # A refusal, a pending pod, or a rule with no effect.
    ERROR = "error"
    # A real risk on these nodes.
    WARNING = "warning"
    NOTE = "note"

    @property
    def rank(self) -> int:
        """0 for the most severe."""
        return _RANKS[self]

    def reaches(self, threshold: "Severity") -> bool:
        return self.rank <= threshold.rank


_RANKS = {severity: rank for rank, severity in enumerate(Severity)}


def respelling(suggestion: Suggestion | None) -> Suggestion | None:
    return suggestion and replace(suggestion, respells=True)


# None stands for a suggestion that the object has no field for.
Suggestions = Iterable[Suggestion | None]


@compared_without("suggest")
@shown_without("suggest")
class Finding(Struct, frozen=True):
    # The id of the check that found it. The output calls this field `rule`.
    rule: str
    severity: Severity
    # For a refused object, the id that its workload would have.
    workload: str | None
    message: str
    location: Location | None
    # What it is about, within its check and workload. Only a fix that works may change it, and
    # findings that share it are counted.
    subject: Hashable = ""
    # The symptoms that it accounts for; see `FindingRule.depth`.
    explains: tuple[str, ...] = ()
    # Called only when fixes are wanted.
    suggest: Callable[[], Suggestions] = tuple
    # If several workloads have this one cause, what it is. Only the gravest finding is reported.
    shared_cause: Hashable = None
    # Whether the one that is reported then names the other workloads.
    names_others: bool = False
    # The identities of findings, of any workload, whose cure would end this one. They hide it.
    follows_from: tuple[Hashable, ...] = ()
    # The ids of the other workloads whose own findings this one stands for.
    others: tuple[str, ...] = ()

    def is_about(self, workload: str | None) -> bool:
        return workload == self.workload or workload in self.others

    @property
    def identity(self) -> Hashable:
        """The same before and after an edit that does not cure it."""
        return self.rule, self.workload, self.subject

    @property
    def file(self) -> str | None:
        """The file as the user would name it, or None for an object that comes from no file."""
        return written.name if (written := self.written) and written.line else None

    @property
    def line(self) -> int | None:
        return written.line if (written := self.written) else None

    @property
    def written(self) -> FileLine | None:
        """What the user would edit, which for a rendered object may be a values file or a patch."""
        return self.location.document.locate(self.location.path) if self.location else None
