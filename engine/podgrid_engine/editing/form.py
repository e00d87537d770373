"""A rule as lines of text to fill in, and the edit that they amount to."""

from typing import NamedTuple

from msgspec import Struct

from podgrid_engine.editing.completion import Completions
from podgrid_engine.editing.draft import revised
from podgrid_engine.editing.fields import ChoiceField, FormField, Texts
from podgrid_engine.editing.kinds import REQUESTS
from podgrid_engine.editing.kinds.weighted import FULL_WEIGHT, STRENGTH, WEIGHT
from podgrid_engine.editing.listing import twins_of
from podgrid_engine.editing.one_key import Apply, accepted, add_rule, with_field, with_text
from podgrid_engine.editing.rule import Matches, Rule, Strength
from podgrid_engine.editing.vocabulary import Vocabulary
from podgrid_engine.model.edits import Edit
from podgrid_engine.session import Session
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.text import listed

_STRENGTH = ChoiceField(
    name=STRENGTH,
    path=(),
    help="A required rule leaves a pod Pending; a preferred one gives way",
    options=tuple(Strength),
)
_SCOPE = "apply to"
_THIS_ONE = "only this one"


class FormError(NamedTuple):
    message: str
    # The name of the field at fault, if it is one field.
    field: str | None = None


class Outcome(Struct, frozen=True):
    """Either an edit that the API server would take, or a problem."""

    edit: Edit | None = None
    problem: FormError | None = None
    matches: Matches | None = None


class Form:
    def __init__(self, session: Session, rule: Rule, apply: Apply = Session.apply) -> None:
        self._session = session
        self._apply = apply
        self._rule = rule
        self._twins = twins_of(session, rule)
        self._vocabulary = Vocabulary(session, rule.workload)
        own = rule.kind.fields(rule)
        self.fields: list[FormField] = list(own)
        self.initial = {field.name: field.read(rule.value) for field in own}
        self.main_field = rule.kind.main_field or own[0].name
        if rule.strength:
            self.fields.insert(0, _STRENGTH)
            self.initial[STRENGTH] = rule.strength
        if WEIGHT in own and rule.strength is Strength.REQUIRED:
            self.initial[WEIGHT.name] = self.initial[WEIGHT.name] or str(FULL_WEIGHT)
        if self._twins:
            everyone = f"all {len(self._twins) + 1} workloads"
            names = listed(twin.workload.title for twin in self._twins)
            options = (everyone, _THIS_ONE)
            help_text = f"The same constraint is in {names}"
            self.fields.insert(
                0, ChoiceField(name=_SCOPE, path=(), help=help_text, options=options)
            )
            self.initial[_SCOPE] = everyone

    @property
    def title(self) -> str:
        rule = self._rule
        owner = f" of {REQUESTS.owner(rule.workload, rule.home)}" if rule.kind is REQUESTS else ""
        verb = "Add" if rule.slot is None else "Edit"
        return f"{verb} {rule.kind.title}{owner}: {rule.workload.title}"

    def complete(self, field: FormField, typed: str, texts: Texts) -> Completions:
        """`typed` is the field's text up to the cursor."""
        return field.complete(typed, self._vocabulary, texts)

    def outcome(self, texts: Texts) -> Outcome:
        """`texts` holds every field, or only those that differ from `initial`."""
        texts = {**self.initial, **texts}
        rule, problems = self._filled(texts)
        counted = all(problem.field != self.main_field for problem in problems)
        matches = rule.kind.matches(self._session, rule) if counted else None
        if problems:
            return Outcome(problem=problems[0], matches=matches)
        try:
            edit = self._edit(rule, texts)
            edited = accepted(self._session, edit, self._apply)
        except InputError as error:
            return Outcome(problem=FormError(str(error)), matches=matches)
        if matches and matches.noun == "node" and edited.cluster.nodes_assumed:
            # They get the labels and taints that the rules ask for.
            matches = (rule.kind.matches(edited, rule) or matches)._replace(noun="assumed node")
        return Outcome(edit, matches=matches)

    def _filled(self, texts: Texts) -> tuple[Rule, list[FormError]]:
        rule, problems = self._rule, []
        if texts.get(STRENGTH) != rule.strength:
            rule = rule.kind.flipped(rule)
        for field in rule.kind.fields(rule):
            text = texts[field.name].strip()
            try:
                if not field.applies(texts):
                    rule = with_field(rule, field, None)
                # A field that was left alone keeps its spelling, unless it must not be blank.
                elif text != field.read(rule.value) or not (text or field.blank):
                    rule = with_text(rule, field, text)
            except InputError as error:
                problems.append(FormError(f"{field.name}: {error}", field.name))
        return rule, problems

    def _edit(self, rule: Rule, texts: Texts) -> Edit:
        if rule.slot is None:
            return add_rule(self._session, rule)
        twins = () if texts.get(_SCOPE) == _THIS_ONE else self._twins
        changed = [
            f"{field.name} {texts[field.name].strip() or field.blank}"
            for field in self.fields
            if field.name != _SCOPE and texts[field.name].strip() != self.initial[field.name]
        ]
        title = changed[0] if len(changed) == 1 else f"change {rule.kind.title}"
        return revised(self._session, title, self._rule, rule, *twins)
