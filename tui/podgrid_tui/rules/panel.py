"""The selected workload's rules, one to a row."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from textual.binding import Binding

from podgrid_engine.editing import one_key as editing
from podgrid_engine.editing.admiralty.levels import level_changes
from podgrid_engine.editing.form import Form
from podgrid_engine.editing.kinds import REQUESTS
from podgrid_engine.editing.listing import rules_of, twins_of, uncounted_rules, why_no_manifest
from podgrid_engine.editing.raw_yaml import placement_yaml, yaml_edit
from podgrid_engine.editing.rule import Rule
from podgrid_engine.model.edits import Edit
from podgrid_engine.model.workload import Workload
from podgrid_engine.render.spans import Line, Span, Tone, span
from podgrid_engine.session import Session
from podgrid_engine.sources.save_limits import why_not_edit, why_not_rule
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.text import listed
from podgrid_tui.jobs import Jobs
from podgrid_tui.line_list import LineList
from podgrid_tui.messages import EditRequested, EditsAtHand, PreviewRequested
from podgrid_tui.rules.rows import CANNOT_SAVE, rule_line, whereabouts
from podgrid_tui.sheets.choosing import complain
from podgrid_tui.sheets.menu import Item, Menu
from podgrid_tui.sheets.sheet import Sheet

# The offers rest on the checks, which the first frame does without.
if TYPE_CHECKING:
    from podgrid_engine.findings.goals.offers import RuleOffer

T = TypeVar("T")

# A trial that ends within this many seconds is shown in the frame of its key.
_PATIENCE = 0.05
_ADD_ROW = "+ add a rule"
_NO_WORKLOAD = "No workload is selected. If the API server would refuse yours, press f for a fix"
_OUTDATED = "The workload's rules have changed since this opened. Press esc, and edit them again"


class RulesPanel(LineList[Rule | str]):
    """Posts EditRequested and PreviewRequested, and only for edits that would be accepted."""

    FRAMED = True
    BINDINGS = [
        Binding("a", "add", "add a rule"),
        Binding("enter", "select", "edit"),
        Binding("plus,equals_sign", "step(1)", "change", key_display="+/-"),
        Binding("minus", "step(-1)", "decrease", show=False),
        Binding("space", "switch", "on/off"),
        Binding("r", "flip", "required/preferred"),
        Binding("m", "change_level", "clusters/nodes"),
        Binding("x,delete", "delete", "delete"),
        Binding("y", "edit_yaml", "edit as YAML", show=False),
        Binding("e", "external_editor", "edit in $EDITOR", show=False),
    ]

    _session: Session

    def __init__(self, jobs: Jobs, apply: editing.Apply = Session.apply) -> None:
        super().__init__()
        self._jobs, self._apply = jobs, apply
        self._workload: Workload | None = None
        # Posted, and not yet shown back.
        self._in_flight: list[Edit] = []
        self._last_step = 1
        self._sheet: Sheet[Any] | None = None
        self.title = [Span("Rules")]

    def show(self, session: Session, workload_id: str | None) -> None:
        last = session.steps[-1] if session.steps else None
        if self._in_flight[1:] and self._in_flight.pop(0) is last:
            return
        has_edited = bool(self._in_flight)
        self._in_flight.clear()
        workload = session.cluster.workloads.get(workload_id or "")
        self._list(session, workload, rules_of(session, workload.id) if workload else [])
        self._announce_edits(is_repeating=has_edited)

    def render_row(self, row: Rule | str, width: int) -> Line:
        if isinstance(row, Rule):
            return rule_line(row, width, can_save=not why_not_rule(self._session, row))
        if row == _ADD_ROW:
            return [Span(row, Tone.GOOD, action="add")]
        return [span(row, Tone.MUTED)]

    def on_line_list_highlighted(self, event: LineList.Highlighted) -> None:
        event.stop()
        self._describe()
        self._announce_edits()

    def action_select(self) -> None:
        if not isinstance(rule := self.current, Rule):
            self.action_add()
        elif rule.read_only:
            self._refuse(f"This {rule.kind.title} is read-only: {rule.read_only}")
        else:
            self._fill_in(self._session, rule)

    def action_step(self, delta: int) -> None:
        self._last_step = delta
        self._change(partial(editing.step_rule, delta=delta))

    def action_switch(self) -> None:
        self._change(editing.switch_rule)

    def action_flip(self) -> None:
        self._change(editing.flip_rule)

    def action_delete(self) -> None:
        self._change(editing.delete_rule)

    def action_change_level(self) -> None:
        if not isinstance(rule := self.current, Rule):
            return
        session = self._session
        with self._refusing():
            items = [Item(*change) for change in level_changes(session, rule)]
            menu = Menu(
                "Apply it to clusters or to nodes",
                items,
                lambda edit: self._preview_if_accepted(session, edit),
            )
            self._open(menu, partial(self._submit, session))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "change_level" or self._has_levels

    def action_add(self) -> None:
        from podgrid_engine.findings.goals.offers import RuleOffer, Step
        from podgrid_engine.sources.savable_offers import judged_offers

        if not (workload := self._editable_workload()):
            return
        session = self._session

        def offered(rehearse: bool) -> list[Item[RuleOffer]]:
            return [
                Item(offer.title, offer.detail, offer, CANNOT_SAVE * bool(why), explanation=why)
                for offer, why in judged_offers(session, workload, rehearse=rehearse)
            ]

        items = offered(rehearse=False)
        if not items:
            self._refuse(f"A {workload.kind} has no field for a placement rule")
            return

        def preview(offer: RuleOffer) -> None:
            if offer.step is Step.ADD and not offer.provisional:
                self._preview_addition(session, partial(offer.build, workload))
            else:
                self._preview(None)

        menu = Menu(f"Add a rule: {workload.title}", items, preview)
        self._open(menu, partial(self._take, session, workload))
        if items[0].value.provisional:
            tried = partial(offered, rehearse=True)
            self._jobs.run("offers", tried, menu.revise, patience=_PATIENCE)

    def action_edit_yaml(self) -> None:
        if self._workload:
            self._edit_yaml(self._session, self._workload)
        else:
            self._refuse(_NO_WORKLOAD)

    def action_external_editor(self) -> None:
        from podgrid_tui.rules.external_editor import edit_externally

        if not (workload := self._editable_workload()):
            return
        session, written = self._session, placement_yaml(workload)
        with self._refusing():
            text, confirmed = edit_externally(self.app, written)
            if text == written or not text.strip():
                self.notify("You changed nothing in the editor")
                return
            with suppress(InputError):
                if confirmed:
                    self._submit(session, yaml_edit(session, workload, text))
                    return
            # It stays on screen, with the reason, to be mended or discarded.
            self._edit_yaml(session, workload, text)

    def _edit_yaml(self, session: Session, workload: Workload, typed: str | None = None) -> None:
        from podgrid_tui.rules.yaml_screen import YamlScreen

        screen = YamlScreen(session, workload, self._preview, self._apply, typed)
        self._open(screen, partial(self._submit, session))

    def _take(self, session: Session, workload: Workload, offer: "RuleOffer") -> None:
        from podgrid_engine.findings.goals.offers import Step, neighbours_of
        from podgrid_engine.sources.savable_offers import judged_offers

        # This waits for the trial, since the keys that follow must act on its result.
        if offer.provisional:
            offer = judged_offers(session, workload, rehearse=True)[0].offer
        if offer.step is Step.ADVISE:
            self._refuse(offer.advice)
        elif offer.step is Step.FILL_IN:
            self._fill_in(session, offer.build(workload))
        elif offer.step is Step.ADD:
            self._add(session, offer, workload)
        elif others := neighbours_of(session, workload):
            menu = Menu(
                offer.title,
                [Item(each.title, f"{each.kind} in {each.namespace}", each) for each in others],
                lambda other: self._preview_addition(session, partial(offer.build, other)),
                filtered=True,
            )
            self._open(menu, partial(self._add, session, offer))
        else:
            self._refuse("There is no other workload")

    def _add(self, session: Session, offer: "RuleOffer", target: Workload) -> None:
        """A preset that exists already, or would be refused, opens as a form."""
        from podgrid_engine.findings.goals.offers import preset_edit

        with self._refusing():
            rule = offer.build(target)
            with suppress(InputError):
                if rule.slot is None:
                    self._submit(session, preset_edit(session, rule))
                    return
            self._fill_in(session, rule)

    def _fill_in(self, session: Session, rule: Rule) -> None:
        from podgrid_tui.rules.form_screen import FormScreen

        def why_not_saved(edit: Edit | None) -> str:
            return why_not_rule(session, rule) or (why_not_edit(session, edit) if edit else "")

        screen = FormScreen(Form(session, rule, self._apply), self._preview, why_not_saved)
        self._open(screen, partial(self._submit, session))

    def _change(self, make: Callable[..., Edit]) -> None:
        if not isinstance(rule := self.current, Rule):
            return
        session = self._session
        with self._refusing():
            alone = make(session, rule)
            if editing.is_empty(alone) or not (twins := twins_of(session, rule)):
                self._submit(session, alone)
                return
            names = listed(each.workload.title for each in (rule, *twins))
            items = [
                Item(f"All {len(twins) + 1} workloads", names, make(session, rule, *twins)),
                Item("Only this one", rule.workload.title, alone),
            ]
            menu = Menu(
                "Other workloads have this rule too. Change it in",
                items,
                lambda edit: self._preview_if_accepted(session, edit),
            )
            self._open(menu, partial(self._submit, session))

    def _submit(self, session: Session, edit: Edit) -> None:
        if editing.is_empty(edit):
            return
        edited = editing.accepted(session, edit, self._apply)
        self._in_flight.append(edit)
        # Straight to the screen, which then shows the result before this panel has been painted.
        self.screen.post_message(EditRequested(edit))
        # Keys that are queued already must act on the result, not on the rows that it replaces.
        if workload := self._workload and edited.cluster.workloads.get(self._workload.id):
            self._list(edited, workload, uncounted_rules(edited, workload))

    def _list(self, session: Session, workload: Workload | None, rules: Sequence[Rule]) -> None:
        same = self._workload and workload and self._workload.id == workload.id
        if self._sheet and not (same and _positions(rules) == _positions(self.rows)):
            self._sheet.objection = _OUTDATED
        self._session, self._workload = session, workload
        last = [_last_row(workload)] if workload else []
        had_levels = self._has_levels
        self.set_rows([*rules, *last], self._changed_row(rules) if same else 0)
        self._describe()
        if self._has_levels != had_levels:
            self.refresh_bindings()

    @property
    def _has_levels(self) -> bool:
        return any(isinstance(row, Rule) and row.level for row in self.rows)

    def _open(self, sheet: Sheet[T], then: Callable[[T], None]) -> None:
        def closed(result: T | None) -> None:
            self._sheet = None
            self._jobs.cancel("offers", "addition")
            if result is not None:
                with self._refusing():
                    then(result)
            self._preview(None)

        # A toast would lie on top of the form.
        self.app.clear_notifications()
        self._sheet = sheet
        self.app.push_screen(sheet, closed)

    def _preview(self, edit: Edit | None) -> None:
        self._jobs.cancel("addition")
        void = (edit and editing.is_empty(edit)) or (self._sheet and self._sheet.objection)
        self.post_message(PreviewRequested(None if void else edit))

    def _preview_addition(self, session: Session, build: Callable[[], Rule]) -> None:
        from podgrid_engine.findings.goals.offers import preset_edit

        def tried() -> Edit | None:
            with suppress(InputError):
                editing.accepted(session, edit := preset_edit(session, build()), self._apply)
                return edit
            return None

        self._jobs.run("addition", tried, self._preview, patience=_PATIENCE)

    def _preview_if_accepted(self, session: Session, edit: Edit) -> None:
        try:
            editing.accepted(session, edit, self._apply)
        except InputError:
            self._preview(None)
        else:
            self._preview(edit)

    def _editable_workload(self) -> Workload | None:
        if self._workload is None:
            self._refuse(_NO_WORKLOAD)
        elif self._workload.document is None:
            self._refuse(f"{self._workload.title} is read-only: {why_no_manifest(self._workload)}")
            return None
        return self._workload

    def _changed_row(self, rules: Sequence[Rule]) -> int | None:
        """The cursor follows a rule that was added, changed or moved, and otherwise stays."""
        before = [(r.home, r.value, r.level) for r in self.rows if isinstance(r, Rule)]
        changed = [
            index
            for index, rule in enumerate(rules)
            if not rule.read_only and (rule.home, rule.value, rule.level) not in before
        ]
        return changed[0] if changed and self.cursor not in changed else None

    def _announce_edits(self, *, is_repeating: bool = False) -> None:
        session, rule = self._session, self.current
        edits = (
            editing.one_key_edits(session, rule, self._last_step) if isinstance(rule, Rule) else ()
        )
        self.screen.post_message(EditsAtHand(session, edits, is_repeating))

    def _describe(self) -> None:
        rule, workload = self.current, self._workload
        title = span(f"Rules: {workload.title}" if workload else "Rules")
        where = whereabouts(rule) if isinstance(rule, Rule) else ""
        self.set_titles([title], [span(where, Tone.MUTED)])

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._refuse(str(error))

    def _refuse(self, reason: str) -> None:
        complain(self.app, reason)


def _positions(rows: Sequence[Rule | str]) -> list[object]:
    """An edit names rules and containers by index, so it is only right while these stay."""
    return [
        (row.home, row.value if row.kind.listed else REQUESTS.owner(row.workload, row.home))
        for row in rows
        if isinstance(row, Rule) and (row.kind.listed or row.kind is REQUESTS)
    ]


def _last_row(workload: Workload) -> str:
    return _ADD_ROW if workload.document else f"read-only: {why_no_manifest(workload)}"
