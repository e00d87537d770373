"""What the API server would refuse."""

import re
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import force_setattr

from podgrid_engine.model.confidential import HIDDEN, is_confidential
from podgrid_engine.model.document import Document
from podgrid_engine.model.paths import FieldPath, format_path

# A value as `wording.quoted` spells it, where a message about a wrong type gives one.
_VALUE = re.compile(
    r'"(?:[^"\\]|\\.)*(?:"|\\?…)'
    r"|(?:(?<=number )|(?<=boolean )|(?<=, not ))(?:-?\d[\w.+…-]*|true|false)"
)


class Fault(StrEnum):
    UNKNOWN_FIELD = "unknown-field"
    WRONG_TYPE = "wrong-type"
    REQUIRED = "required"
    INVALID = "invalid"
    # Well formed, but turned down by an admission plugin or a budget.
    FORBIDDEN = "forbidden"


class Violation(Struct, frozen=True):
    fault: Fault
    path: FieldPath
    message: str
    # For a misspelt or misplaced field: where its value evidently belongs.
    meant: FieldPath | None = None

    def __post_init__(self) -> None:
        # Every refusal passes through here, so no check has to remember to hide a value.
        if is_confidential(self.path):
            force_setattr(self, "message", _VALUE.sub(HIDDEN, self.message))

    def __str__(self) -> str:
        return f"{format_path(self.path)}: {self.message}" if self.path else self.message


class Refusal(Struct, frozen=True):
    """An object that makes no pods, or an eviction that does not happen."""

    document: Document
    violations: tuple[Violation, ...]

    @property
    def message(self) -> str:
        return "; ".join(map(str, self.violations))

    @property
    def line(self) -> int | None:
        return self.document.line(self.violations[0].path)


class RefusedError(Exception):
    def __init__(self, *violations: Violation) -> None:
        super().__init__("; ".join(map(str, violations)))
        self.violations = violations


def forbidden(path: FieldPath, message: str) -> RefusedError:
    return RefusedError(Violation(Fault.FORBIDDEN, path, message))


def invalid(path: FieldPath, message: str) -> RefusedError:
    return RefusedError(Violation(Fault.INVALID, path, message))
