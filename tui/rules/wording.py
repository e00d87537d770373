"""Text for the editor's widgets. None of it is ever read as markup."""

from textual.content import Content

from podgrid.engine.text import printable


def plain(text: str, style: str = "") -> Content:
    """One line."""
    content = Content(printable(text).replace("\n", " ").replace("\t", " "))
    return content.stylize(style) if style else content
