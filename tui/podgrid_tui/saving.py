"""Getting the edits out: into files, as patches, or onto the clipboard."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from textual.app import App

from podgrid_engine.render.spans import Line, Span, Tone, span
from podgrid_engine.session import Session
from podgrid_engine.sources.save_limits import is_rendered
from podgrid_engine.sources.saving import (
    Patch,
    SavePlan,
    export_patches,
    plan_save,
    revisions_of,
    write,
)
from podgrid_engine.sources.saving.patches import object_diff
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.text import counted, listed, printable
from podgrid_engine.whatif.unseen_volumes import saving_notes
from podgrid_tui.sheets.choosing import ask
from podgrid_tui.sheets.page import Page

_TONES = (
    ("+++", Tone.STRONG),
    ("---", Tone.STRONG),
    ("+", Tone.GOOD),
    ("-", Tone.BAD),
    ("@", Tone.MUTED),
)


def plan_of(session: Session) -> SavePlan:
    inventory = session.loaded.inventory
    plan = plan_save(revisions_of(inventory, session.edited), inventory.kubectl)
    return replace(plan, notes=(*saving_notes(session), *plan.notes))


def needs_rendering(session: Session) -> bool:
    return any(map(is_rendered, session.edited))


def has_same_edits(one: Session, other: Session) -> bool:
    """Whether a plan for one holds for the other. A live cluster beneath them may have moved on."""
    first, second = ([(e.source, e.body) for e in each.edited] for each in (one, other))
    return first == second


def unproved_lines(session: Session) -> list[Line]:
    """What stands in for the diff of the files while it is being proved."""
    revisions = revisions_of(session.loaded.inventory, session.edited)
    heading = [Span("Finding the file to change, and rendering again to check it…", Tone.ACCENT)]
    return [heading, *_coloured("".join(map(object_diff, revisions)))]


def diff_lines(plan: SavePlan) -> list[Line]:
    lines: list[Line] = [[span(each.why, Tone.BAD)] for each in plan.unsaved]
    lines += [[span(note, Tone.WARNING)] for note in plan.notes]
    refused = (object_diff(each) for unsaved in plan.unsaved for each in unsaved.revisions)
    return lines + _coloured("".join(refused) + plan.preview)


def _coloured(diff: str) -> list[Line]:
    return [
        [span(text, next((tone for sign, tone in _TONES if text.startswith(sign)), Tone.PLAIN))]
        for text in diff.replace("\r\n", "\n").split("\n")[:-1]
    ]


def rescue(session: Session, folder: Path) -> list[Path]:
    """Every edit as a patch, even one to a file, since this must not fail on the file's text."""
    inventory = session.loaded.inventory
    revisions = revisions_of(inventory, session.edited)
    return export_patches([Patch(each, inventory.kubectl) for each in revisions], folder)


def review(
    app: App[Any],
    plan: SavePlan,
    saved: Callable[[str], None],
    exported: Callable[[], None],
    require_current: Callable[[], None],
) -> None:
    """`saved` gets what to tell the user. `require_current` raises if the plan is out of date."""
    if not (plan.files or plan.patches or plan.unsaved):
        raise InputError("There are no edits to save")
    # An edit that its source refuses can still be carried over by hand.
    refused = [Patch(each) for unsaved in plan.unsaved for each in unsaved.revisions]
    patches = [*plan.patches, *refused]

    def act(key: str) -> None:
        if key == "enter":
            require_current()
            write(plan)
            saved(f"Saved {listed(file.name for file in plan.files)}")
            return
        if key == "p":
            names = listed(str(path) for path in export_patches(patches, Path()))
            message = f"Wrote {names}"
            # A copy does not count: nothing tells whether the terminal has taken it.
            if not plan.files:
                exported()
        elif key == "c":
            app.copy_to_clipboard("\n".join(patch.command for patch in patches))
            message = "Copied the kubectl command"
        else:
            app.copy_to_clipboard("---\n".join(patch.object_yaml for patch in patches))
            message = "Copied the YAML"
        app.notify(printable(message), markup=False)

    lines, choices = diff_lines(plan), []
    if plan.files and not refused:
        choices.append(("enter", f"save {counted(len(plan.files), 'file')}"))
    if patches:
        choices += [("p", "write patch"), ("c", "copy kubectl command"), ("y", "copy YAML")]
    if plan.patches:
        names = listed(patch.key.name for patch in plan.patches)
        note = (
            f"There is no manifest for {names}, and podgrid never changes a cluster or a dump of "
            "one. Take your edits as a patch."
        )
        lines = [[span(note, Tone.MUTED)], [Span("")], *lines]
    if refused:
        note = "Nothing is written, and your edits stay. Undo that edit, or take it as a patch."
        lines.insert(len(plan.unsaved), [Span(note, Tone.MUTED)])
    ask(app, Page("Save", lambda width: lines, *choices), act)
