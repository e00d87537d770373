"""The form for one rule. Every keystroke that leaves it valid is previewed."""

from collections.abc import Callable

from msgspec import Struct
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, Label

from podgrid_engine.editing.completion import Completions
from podgrid_engine.editing.fields import ChoiceField, Texts
from podgrid_engine.editing.form import Form, Outcome
from podgrid_engine.model.edits import Edit
from podgrid_tui.painting import plain
from podgrid_tui.rules.field_row import ChoiceControl, FieldRow, TextControl
from podgrid_tui.sheets.sheet import Sheet, clickable

# The border, the completions and the status line.
_CHROME = 4


class _Cycle(Struct):
    """Going through the completions of one word."""

    completions: Completions
    before: str
    after: str
    index: int | None = None
    # The field's text at the present index. Any other text starts a new cycle.
    text: str = ""


class FormScreen(Sheet[Edit]):
    AUTO_FOCUS = ""
    BINDINGS = [
        Binding("enter", "apply", "apply"),
        Binding("up", "move(-1)", "previous field", show=False),
        Binding("down", "move(1)", "next field", show=False),
        Binding("tab", "complete(1)", "complete"),
        Binding("shift+tab", "complete(-1)", "complete backwards", show=False),
        Binding("ctrl+n", "suggest(1)", "next suggestion", show=False),
    ]

    def __init__(
        self,
        form: Form,
        preview: Callable[[Edit | None], None],
        why_not_saved: Callable[[Edit | None], str],
    ) -> None:
        super().__init__()
        self._why_not_saved = why_not_saved
        self._limit = Label(classes="limit")
        self._form = form
        self._preview = preview
        name_width = max(len(field.name) for field in form.fields)
        self._rows = [FieldRow(f, form.initial[f.name], name_width) for f in form.fields]
        self._main = next(row for row in self._rows if row.field.name == form.main_field)
        self._completions = Label(id="completions")
        self._status = Label(id="status")
        self._judged: Texts | None = None
        self._outcome = Outcome()
        self._cycle: _Cycle | None = None
        # A form that opens empty is not scolded for being empty.
        self._lenient = not form.initial[form.main_field]

    def compose(self) -> ComposeResult:
        hints = [("enter", "apply", "apply"), ("↑↓", "field", "")]
        with self.frame(self._form.title, *hints, ("esc", "cancel", "cancel")):
            yield Vertical(*self._rows, id="fields")
            yield self._completions
            yield self._status
            yield self._limit

    def on_mount(self) -> None:
        self._judge()
        self.set_focus(self._main.control, scroll_visible=False)

    def on_resize(self, event: events.Resize) -> None:
        self.query_one("#fields").styles.max_height = max(3, event.size.height // 2 - _CHROME)
        self.call_after_refresh(self._advise)

    def on_descendant_focus(self) -> None:
        self._cycle = None
        self._advise()

    @on(Input.Submitted)
    def action_apply(self) -> None:
        self._lenient = False
        self._judge()
        if problem := self._outcome.problem:
            culprit = next((row for row in self._rows if row.field.name == problem.field), None)
            (culprit or self._row).control.focus()
            self._advise()
        else:
            self.finish(self._outcome.edit)

    def action_move(self, rows: int) -> None:
        shown = [row for row in self._rows if row.display]
        row = shown[(shown.index(self._row) + rows) % len(shown)]
        self.set_focus(row.control, scroll_visible=False)
        row.scroll_visible(animate=False)

    def action_complete(self, delta: int) -> None:
        if self._tab_completes():
            self.action_suggest(delta)
        else:
            self.action_move(delta)

    def action_suggest(self, delta: int) -> None:
        if cycle := self._current_cycle():
            self._take(min(delta, 0) if cycle.index is None else cycle.index + delta)

    def action_pick(self, index: int) -> None:
        """A click settles the word, so that what can follow it is offered next."""
        self._take(index)
        self._cycle = None

    def _take(self, index: int) -> None:
        cycle, control = self._current_cycle(), self._row.control
        if cycle is None or not isinstance(control, TextControl):
            return
        options = cycle.completions.options
        cycle.index = index % len(options)
        completed = cycle.before + plain(options[cycle.index]).plain
        control.value = cycle.text = completed + cycle.after
        control.cursor_position = len(completed)
        if len(options) == 1:
            self._cycle = None

    @on(Input.Changed)
    @on(ChoiceControl.Changed)
    def _judge(self) -> None:
        texts = self._texts
        # Keystrokes that piled up while the last one was placed are judged together.
        if texts == self._judged or not self.is_active:
            return
        self._lenient &= self._judged is None
        self._judged, self._outcome = texts, self._form.outcome(texts)
        for row in self._rows:
            row.display = row.field.applies(texts)
        matches = self._outcome.matches
        style = "$text-success" if matches and matches.number else "$text-warning"
        self._main.note.update(plain(f" matches {matches}" if matches else "", style))
        why = self._why_not_saved(self._outcome.edit)
        self._limit.display = bool(why)
        self._limit.update(plain(f"This cannot be saved. {why}"))
        self._preview(self._outcome.edit)
        self._advise()

    def _advise(self) -> None:
        current = self._row
        problem = None if self._lenient else self._outcome.problem
        for row in self._rows:
            at_fault = problem is not None and problem.field == row.field.name
            row.set_class(at_fault, "at-fault")
            row.mark("▸" if row is current else "✗" if at_fault else " ")
        if problem:
            self._status.update(plain(f"✗ {problem.message}", "$text-error"))
        else:
            self._status.update(plain(current.field.help, "dim"))
        self._completions.update(self._suggestions(self._completions.size.width))

    def _suggestions(self, width: int) -> Content:
        field, cycle = self._row.field, self._current_cycle()
        if cycle is None:
            key = "← →" if isinstance(field, ChoiceField) else "+ -"
            keys = Content.assemble((key, "bold $text-accent"), (" change", "dim"))
            return keys if field.steps else Content()
        options, index = cycle.completions.options, cycle.index or 0
        first, used = index, len(options[index])
        while first and (used := used + len(options[first - 1]) + 2) < width * 2 // 3:
            first -= 1
        line = plain("tab " if self._tab_completes() else "ctrl+n ", "bold $text-accent")
        for position in range(first, len(options)):
            style = "reverse" if position == cycle.index else "$text-primary"
            line += clickable(plain(f" {options[position]} ", style), f"pick({position})")
            if line.cell_length > width:
                break
        return line

    def _tab_completes(self) -> bool:
        """Tabbing through a form must not change it, so only a word that is begun completes."""
        row, cycle = self._row, self._current_cycle()
        if cycle is None or cycle.index is not None:
            return cycle is not None
        text = row.control.value
        begun = text != self._form.initial[row.field.name] if text else not row.field.blank
        return begun and not cycle.completions.finished

    def _current_cycle(self) -> _Cycle | None:
        row = self._row
        if not isinstance(row.control, TextControl):
            return None
        text, cursor = row.control.value, row.control.cursor_position
        cycle = self._cycle
        if cycle is None or cycle.index is None or cycle.text != text:
            found = self._form.complete(row.field, text[:cursor], self._texts)
            self._cycle = cycle = _Cycle(found, text[: found.start], text[cursor:])
        return cycle if cycle.completions.options else None

    @property
    def _row(self) -> FieldRow:
        return next((row for row in self._rows if row.control is self.focused), self._main)

    @property
    def _texts(self) -> Texts:
        return {row.field.name: row.control.value for row in self._rows}
