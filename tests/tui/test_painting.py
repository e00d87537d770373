"""What is written to the terminal, row by row or through Textual, adds up to the whole screen."""

import re

from rich.cells import cell_len

from podgrid_engine.render.spans import Span
from podgrid_tui.painting import Picture
from tests.support.explorer import demo, use

_PARTS = re.compile(r"\x1b\[(\d+);(\d+)H|\x1b\[([\d;]*)m|([^\x1b\n]+)")
# "U" has nothing to redo and so brings a toast, and "?" opens a sheet over the panels.
_KEYS = ["down", "2", "z", ":enlarge", "escape", "tab", "tab", "plus", "?", "escape", "U", "1", "2"]


def cells_of(written):
    """By column and line, each character with its colours."""
    cells, x, y, colours = {}, 0, 0, ""
    for line, column, codes, text in _PARTS.findall(written):
        if line:
            x, y = int(column), int(line)
        elif text:
            cells |= {(x + at, y): (each, colours) for at, each in enumerate(text)}
            x += len(text)
        else:
            colours = codes
    return cells


def test_the_terminal_shows_what_a_whole_new_frame_would():
    app, terminal, kinds = demo("lucky-spread"), {}, set()
    display = app._display

    def record(screen, update):
        if update is not None and not app._batch_count:
            kinds.add(type(update).__name__)
            terminal.update(cells_of(update.render_segments(app.console)))
        display(screen, update)

    app._display = record

    def is_current():
        compositor = app.screen._compositor
        # Rendering would make the compositor forget what it has yet to write.
        if compositor._dirty_regions or app.screen._dirty_widgets:
            return False
        whole = compositor.render_update(full=True, screen_stack=app._background_screens)
        return terminal == cells_of(whole.render_segments(app.console))

    async def script(user):
        for key in _KEYS:
            await user.press(key)
            # As when the background brings news for a row that a sheet or a toast covers.
            user.explorer._why.show([[Span(key)]] * 30)
            with app.screen._context():
                await user.until(is_current)

    use(app, script, (120, 30), toasts=True)
    assert {"_ChangedRows", "ChopsUpdate"} <= kinds


def test_a_row_fills_its_width_exactly():
    async def script(user):
        palette, edge = user.explorer.grid._palette, [Span("│")]
        for text in ("", "short", "far too long for it", "日本語", "a日本語の名前です"):
            row = palette.strip(Picture([Span(text)], left=edge, right=edge), 12).text
            assert cell_len(row) == 12
            assert row.startswith("│" + text[:5])
            assert row.endswith("│")

    use(demo("lucky-spread"), script)
