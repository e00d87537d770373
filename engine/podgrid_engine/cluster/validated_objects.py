"""Sorts the documents into those that the API server would accept and those it would refuse."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import groupby
from operator import attrgetter
from typing import Any, TypeVar

from podgrid_engine.admission.validation import validate_object, validate_update
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.hooks import is_hook
from podgrid_engine.model.paths import with_value
from podgrid_engine.model.quantity import QuantityError
from podgrid_engine.model.refusal import Fault, Refusal, RefusedError, Violation
from podgrid_engine.model.version import Version

T = TypeVar("T")
_KEY = attrgetter("key")


class ValidatedObjects:
    def __init__(
        self,
        documents: Iterable[Document],
        release: Version,
        readings: dict[Document, Any] | None = None,
    ) -> None:
        """`readings` remembers, from one update to the next, what built-in objects read as."""
        self._readings = readings
        self.refusals: list[Refusal] = []
        # By group and kind, in an order that does not depend on the files'.
        self.documents: dict[tuple[str, str], list[Document]] = defaultdict(list)
        given: dict[tuple[str, str], list[Document]] = defaultdict(list)
        for kind, run in groupby(documents, attrgetter("key.group", "key.kind")):
            given[kind] += run
        self.kinds = {kind for _, kind in given}
        for kind in sorted(given):
            if accepted := self._accepted(sorted(given[kind], key=_KEY), release):
                self.documents[kind] = accepted

    def _accepted(self, documents: list[Document], release: Version) -> list[Document]:
        """The cluster keeps the version that it has of an object that it refuses."""
        kept: dict[Document, Document | None] = {}
        unjudged = [
            each
            for each in documents
            if each.baseline or (type(each.content) is dict and not each.admitted)
        ]
        for document in unjudged:
            if violations := _violations(document, release):
                self.refusals.append(Refusal(document, violations))
                baseline = document.baseline
                kept[document] = baseline if baseline and baseline.admitted else None
        return list(filter(None, map(kept.get, documents, documents))) if kept else documents

    def absorb(self, generated: Mapping[ObjectKey, Document | None]) -> None:
        """Add objects, or put them in place of those with the same keys. None removes one."""
        for kind in {key[:2] for key in generated}:
            by_key = {**{each.key: each for each in self.documents[kind]}, **generated}
            kept = (by_key[key] for key in sorted(by_key) if key[:2] == kind)
            self.documents[kind] = list(filter(None, kept))

    def read(
        self, group: str, kind: str, reader: Callable[[Document], T]
    ) -> Iterator[tuple[Document, T]]:
        """Each accepted object of a kind, as `reader` reads it. What it cannot read is refused."""
        documents = self.documents.get((group, kind), ())
        # What a custom resource reads as may depend on other objects.
        if documents and not documents[0].key.is_custom:
            reader = self.remembering(reader)
        for document in documents:
            try:
                yield document, reader(document)
            except (RefusedError, QuantityError) as error:
                self.refuse(document, error)

    def remembering(self, reader: Callable[[Document], T]) -> Callable[[Document], T]:
        """The reader, with the answers that it gave in earlier updates."""
        return reader if self._readings is None else partial(_remembered, self._readings, reader)

    def amend(self, earlier: Iterable[Refusal], judged: Container[ObjectKey]) -> list[Refusal]:
        """Return the new refusals of the `judged` objects and the earlier ones of the rest."""
        kept = [each for each in earlier if each.document.key not in judged]
        return in_order(kept + [each for each in self.refusals if each.document.key in judged])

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


def in_order(refusals: Iterable[Refusal]) -> list[Refusal]:
    return sorted(refusals, key=attrgetter("document.key"))


def _remembered(
    readings: dict[Document, T], reader: Callable[[Document], T], document: Document
) -> T:
    if document not in readings:
        readings[document] = reader(document)
    return readings[document]


@lru_cache(maxsize=256)
def _violations_as_admitted(baseline: Document, release: Version) -> list[Violation]:
    """Every edit of an object asks for these."""
    return validate_object(baseline.body, release)


@lru_cache(maxsize=4096)
def _violations(document: Document, release: Version) -> tuple[Violation, ...]:
    """An admitted object answers only for what was changed: its cluster may be newer than we."""
    body = document.body
    violations = validate_object(body, release)
    if document.baseline and document.admitted and violations:
        earlier = _violations_as_admitted(document.baseline, release)
        if unknown := [each.path for each in earlier if each.fault is Fault.UNKNOWN_FIELD]:
            accepted = document.baseline.body
            for path in unknown:
                body, accepted = with_value(body, path, None), with_value(accepted, path, None)
            earlier, violations = validate_object(accepted, release), validate_object(body, release)
        violations = [each for each in violations if each not in earlier]
    # A hook is deleted before it is created again.
    if not violations and document.baseline and document.admitted and not is_hook(document):
        violations = validate_update(document.baseline.body, body, release)
    return tuple(violations)
