"""Sorts the documents into those that the API server would accept and those it would refuse."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from operator import attrgetter
from typing import TypeVar

from podgrid.engine.admission.validation import validate_object
from podgrid.engine.model.document import Document
from podgrid.engine.model.paths import with_value
from podgrid.engine.model.quantity import QuantityError
from podgrid.engine.model.refusal import Fault, Refusal, RefusedError, Violation
from podgrid.engine.model.version import Version

T = TypeVar("T")


class Intake:
    def __init__(self, documents: Iterable[Document], release: Version) -> None:
        self.refusals: list[Refusal] = []
        # By group and kind, in an order that does not depend on the files'.
        self.documents: dict[tuple[str, str], list[Document]] = defaultdict(list)
        for document in sorted(documents, key=attrgetter("key")):
            accepted: Document | None = document
            unchecked = document.baseline or not document.admitted
            if unchecked and (violations := _violations(document, release)):
                self.refusals.append(Refusal(document, violations))
                # The cluster keeps the version that it has.
                accepted = document.baseline if document.admitted else None
            if accepted:
                self.documents[document.key[:2]].append(accepted)

    def read(
        self, group: str, kind: str, reader: Callable[[Document], T]
    ) -> Iterator[tuple[Document, T]]:
        """Each accepted object of a kind, as `reader` reads it. What it cannot read is refused."""
        for document in self.documents.get((group, kind), ()):
            try:
                yield document, reader(document)
            except (RefusedError, QuantityError) as error:
                self.refuse(document, error)

    @contextmanager
    def refusing(self, document: Document) -> Iterator[None]:
        try:
            yield
        except (RefusedError, QuantityError) as error:
            self.refuse(document, error)

    def refuse(self, document: Document, error: RefusedError | QuantityError) -> None:
        if isinstance(error, QuantityError):
            error = RefusedError(Violation(Fault.INVALID, (), str(error)))
        self.refusals.append(Refusal(document, error.violations))


@lru_cache(maxsize=256)
def _violations_as_admitted(baseline: Document, release: Version) -> list[Violation]:
    """Every edit of an object asks for these."""
    return validate_object(baseline.body, release)


@lru_cache(maxsize=4096)
def _violations(document: Document, release: Version) -> tuple[Violation, ...]:
    """An admitted object answers only for what was changed: its cluster may be newer than we."""
    body, earlier = document.body, []
    if document.baseline and document.admitted:
        earlier = _violations_as_admitted(document.baseline, release)
        if unknown := [each.path for each in earlier if each.fault is Fault.UNKNOWN_FIELD]:
            accepted = document.baseline.body
            for path in unknown:
                body, accepted = with_value(body, path, None), with_value(accepted, path, None)
            earlier = validate_object(accepted, release)
    return tuple(each for each in validate_object(body, release) if each not in earlier)
