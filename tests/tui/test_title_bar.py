"""The title at 80 columns, where the status and the counts leave it little room."""

import pytest
from textual.geometry import Size

from podgrid_engine.render.spans import Span, width_of
from podgrid_tui.bars import TitleBar

COUNTS = [Span(f"{each}  ") for each in ("✗ 1 stuck", "▲ 6 exposed", "~ 18 lucky", "✓ 4 safe")]


@pytest.mark.parametrize(
    ("title", "shown"),
    [
        ("demo production", "demo production"),
        ("/home/ada/clusters/staging", "…/staging"),
        ("/home/ada/thirty-nodes, /home/ada/thirty-nodes/main", "…/main"),
        ("a-long-name-of-a-context + charts/web", "…/web"),
        ("charts/a-long-name-of-a-chart:values-prod.yaml", "prod.yaml"),
    ],
)
def test_a_title_keeps_its_name_whole(title, shown):
    bar = TitleBar()
    bar.room = Size(80, 1)
    bar.show([title, "30 nodes"], [Span("12 edits, not saved · as a rollout")], COUNTS)
    (picture,) = bar.pictures()
    text = "".join(each.text for each in picture.body)
    assert (shown in text, "✗ 1" in text, width_of(picture.body)) == (True, True, 80)
