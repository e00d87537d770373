"""Finds the values that give a release's edited objects, by trying the likely ones with helm."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from podgrid_engine.formats.writer.revision import Revision, rebase
from podgrid_engine.model.paths import (
    FieldPath,
    as_mapping,
    format_path,
    same,
    value_at,
    with_value,
)
from podgrid_engine.sources.repository.helm import Release, origin_of, render_release
from podgrid_engine.sources.repository.helm_homes import changed_settings, changes_between
from podgrid_engine.sources.repository.helm_spellings import (
    ESCAPED_BRACES,
    escaped,
    holds_action,
    preset_words,
    spellings,
)
from podgrid_engine.sources.repository.helm_values import Feeder, ReleaseValues, setting_of
from podgrid_engine.sources.repository.located import Located, Output
from podgrid_engine.sources.repository.proof import (
    Deviation,
    RenderProof,
    described,
    differing_fields,
)
from podgrid_engine.sources.repository.tools import Tools
from podgrid_engine.sources.repository.tree import Tree
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import checkpoint

_MOST_FEEDERS = 5
# For one setting of one object. Each is a run of helm.
_MOST_TRIES = 30
# A budget may have only one of these.
_RIVALS: dict[str | int, str] = {"minAvailable": "maxUnavailable", "maxUnavailable": "minAvailable"}


class UnfedError(InputError):
    """No value gives one object's edit."""

    def __init__(self, revision: Revision, why: str) -> None:
        super().__init__(why)
        self.revision = revision


class _EditedObject(NamedTuple):
    # Of the object as helm gives it. Flux may add labels afterwards.
    revision: Revision
    template: str
    # Its place in helm's output.
    number: int


class ValueSearch:
    def __init__(self, tree: Tree, tools: Tools, release: Release, values: ReleaseValues) -> None:
        self._tree, self._tools, self._release, self._values = tree, tools, release, values
        self._before = render_release(tree, tools, release)
        self._proof = RenderProof(self._before, [])
        # All of the release's values so far, and the fields that they do not yet get right.
        self._found = values.merged
        self._left: Sequence[Deviation] = ()
        # Why each try at the present setting failed, and whether it had the field itself right.
        self._failures: list[tuple[bool, str]] = []
        self._shows_escapes = False

    def values_for(self, revisions: Sequence[Revision]) -> Any:
        """Raises UnfedError for the first object that no values give."""
        edited = list(map(self._edited, revisions))
        self._proof = RenderProof(self._before, [e.revision for e in edited], self._render_anew)
        self._left = self._proof.deviations(self._before)
        for revision, each in zip(revisions, edited, strict=True):
            for setting in dict.fromkeys(
                _settings(each.revision.document.body, each.revision.body)
            ):
                self._failures = []
                if not self._feed(each, setting):
                    raise UnfedError(revision, self._why_not(each, setting))
        return self._found

    def _edited(self, revision: Revision) -> _EditedObject:
        for document in reversed(self._before.documents):
            if document.key == revision.document.key:
                made = origin_of(document)
                body = rebase(document.body, revision.document.body, revision.body)
                number = self._before.manifests.index(made)
                return _EditedObject(Revision(document, body), made.template, number)
        why = f"The name of {revision.document.key} differs in each render, so it cannot be edited."
        raise UnfedError(revision, why)

    def _render(self, values: Any) -> Output:
        """The changes are laid over the release's values, so no text has to change yet."""
        release, old = self._release, self._values.merged
        layer = Located(changes_between(old, values), release.defined.locate)
        # A setting would win over the changes, so it is given as values beneath them.
        overridden = list(changed_settings(release, old, values).values())
        settings = [each for each in release.settings if each not in overridden]
        layers = [*release.values, *(each.as_values for each in overridden), layer]
        tried = replace(release, values=layers, settings=settings)
        return render_release(self._tree, self._tools, tried)

    def _render_anew(self) -> Output:
        with self._tools.forgetting():
            return render_release(self._tree, self._tools, self._release)

    def _feed(self, edited: _EditedObject, field: FieldPath) -> bool:
        """With one value for the whole field, or else with values for the fields in it."""
        if self._is_right(edited, field, self._left) or self._try_presets(edited, field):
            return True
        body = edited.revision.document.body
        old, new = value_at(body, field), value_at(edited.revision.body, field)
        feeders = self._values.feeders(edited.template, body, field)
        fallbacks = [value for each in feeders if (value := value_at(self._found, each.path))]
        if old is None and (rival := _RIVALS.get(field[-1])):
            # The one that is there must go in the same step, or the chart may keep to it.
            gone = self._values.feeders(edited.template, body, (*field[:-1], rival))[:1]
            along = tuple((each.path, None) for each in gone)
            feeders = [each._replace(along=each.along + along) for each in feeders]
        for feeder in feeders[:_MOST_FEEDERS]:
            value, self._shows_escapes = value_at(self._found, feeder.path), False
            safe = spellings(value, escaped(old), escaped(new), fallbacks)
            if self._try_each(edited, field, feeder, safe):
                return True
            # Braces are written as they are only once it is known that the chart runs none.
            plain = spellings(value, old, new, fallbacks)
            if self._shows_escapes and self._try_each(edited, field, feeder, plain):
                return True
        steps = _changed_steps(old, new)
        return bool(steps) and all(self._feed(edited, (*field, step)) for step in steps)

    def _try_presets(self, edited: _EditedObject, field: FieldPath) -> bool:
        if field[-1] != "affinity":
            return False
        old, new = (
            value_at(e, field) for e in (edited.revision.document.body, edited.revision.body)
        )
        steps = _changed_steps(old, new)
        return len(steps) == 1 and any(
            self._try_each(edited, field, Feeder(path), iter(preset_words(value_at(new, steps))))
            for path in self._values.presets(edited.template, str(steps[0]))
        )

    def _try_each(
        self, edited: _EditedObject, field: FieldPath, feeder: Feeder, forms: Iterator[Any]
    ) -> bool:
        tried = [self._found]
        for form in forms:
            values = with_value(self._found, feeder.path, form)
            for path, value in feeder.along:
                values = with_value(values, path, value)
            if len(self._failures) < _MOST_TRIES and not any(same(values, each) for each in tried):
                tried.append(values)
                if self._try(edited, field, feeder.path, values):
                    return True
        return False

    def _try(self, edited: _EditedObject, field: FieldPath, path: FieldPath, values: Any) -> bool:
        checkpoint()
        result = self._render(values)
        self._shows_escapes |= holds_action([e.value for e in result.manifests], ESCAPED_BRACES)
        why, is_right = self._proof.failure(result), False
        if not why:
            deviations = self._proof.deviations(result)
            is_right = self._is_right(edited, field, deviations)
            # Fields whose turn has not come may still differ.
            new = [
                each
                for each in deviations
                if not each.is_edited or not any(_overlap(each, *left) for left in self._places)
            ]
            if is_right and not new:
                self._found, self._left = values, deviations
                return True
            own = [each for each in deviations if _overlap(each, edited.number, field)]
            why = described(own or new)
        self._failures.append((is_right, f"with the value {format_path(path)}, {why}"))
        return False

    @property
    def _places(self) -> list[tuple[int | None, FieldPath]]:
        return [(each.number, each.path) for each in self._left]

    def _is_right(
        self, edited: _EditedObject, field: FieldPath, deviations: Sequence[Deviation]
    ) -> bool:
        return not any(_overlap(each, edited.number, field) for each in deviations)

    def _why_not(self, edited: _EditedObject, setting: FieldPath) -> str:
        document = edited.revision.document
        if self._failures:
            why = max(self._failures, key=lambda each: each[0])[1]
        elif feeders := self._values.feeders(edited.template, document.body, setting):
            why = f"podgrid finds no way to write it in the value {format_path(feeders[0].path)}"
        else:
            return self._values.lack(edited.template, document.body, setting)
        return f"The edit to {document.key.kind}/{document.key.name} cannot be saved: {why}."


def _settings(old: Any, new: Any) -> Iterator[FieldPath]:
    """Removals come last, since a new value may bring them about."""
    fields = differing_fields(old, new, lenient=True)
    for path in sorted(fields, key=lambda each: value_at(new, each) is None):
        if isinstance(value_at(old, path) or value_at(new, path), dict):
            # It may be a whole `metadata` that comes or goes.
            inner = as_mapping(value_at(old, path) or value_at(new, path))
            yield from (setting_of((*path, key)) for key in inner)
        else:
            yield setting_of(path)


def _changed_steps(old: Any, new: Any) -> FieldPath:
    steps: Sequence[str | int] = list(as_mapping(old) | as_mapping(new))
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        steps = range(len(old))
    return tuple(s for s in steps if not same(value_at(old, (s,)), value_at(new, (s,))))


def _overlap(deviation: Deviation, number: int | None, field: FieldPath) -> bool:
    path = deviation.path
    return deviation.number == number and path[: len(field)] == field[: len(path)]
