"""Choices that change how the grid looks, but not what it shows."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace
from textual.app import App

from podgrid_engine.explain.pod_lookup import find_by_part
from podgrid_engine.model.pod import Pod
from podgrid_engine.render.grid.view import Order, View
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.text import counted, listed
from podgrid_tui.sheets.choosing import ask, choose
from podgrid_tui.sheets.menu import Item
from podgrid_tui.sheets.palette import Entry
from podgrid_tui.sheets.prompt import Prompt


def choose_columns(
    app: App[Any], placement: Placement, view: View, then: Callable[[View], None]
) -> None:
    nodes, now = placement.nodes, view.key or placement.zone_key
    values = {key: nodes.topology(key).values for key in nodes.label_keys}

    def rank(key: str) -> tuple[bool, bool, bool, int, str]:
        """First the way back to zones, then the labels that divide the nodes."""
        return key == now, key != placement.zone_key, len(values[key]) < 2, len(values[key]), key

    items = [
        Item(key, "(now) " * (key == now) + listed(values[key]), replace(view, key=key))
        for key in sorted(values, key=rank)
    ]
    choose(app, "Give the grid a column for each value of", items, then)


def view_entries(view: View, then: Callable[[View], None]) -> list[Entry]:
    """The palette's entries for the grid. Each is named after what it would change to."""

    def item(title: str, synonyms: str, **change: Any) -> Entry:
        show = partial(then, replace(view, **change))
        return Item(title, "", show, synonyms=f"view, grid, {synonyms}")

    daemon_sets = "Hide DaemonSets" if view.daemon_sets else "Show DaemonSets"
    fold = "Unfold identical nodes" if view.fold else "Fold identical nodes"
    nodes = "Show all nodes" if view.only_relevant else "Show only the selected workload's nodes"
    return [
        item(f"{daemon_sets} in the grid", "ds", daemon_sets=not view.daemon_sets),
        item(fold, "collapse, expand", fold=not view.fold),
        item(nodes, "hide nodes", only_relevant=not view.only_relevant),
        *(
            item(f"Sort the nodes by {order}", "order", order=order)
            for order in Order
            if order is not view.order
        ),
    ]


def choose_namespace(app: App[Any], placement: Placement, then: Callable[[str], None]) -> None:
    sizes = Counter(each.namespace for each in placement.workloads.values())
    items = [Item(name, counted(sizes[name], "workload"), name) for name in sorted(sizes)]
    if placement.cluster.inventory.live:
        items.append(Item("Another…", "type its name, and podgrid reads it from the cluster", ""))

    def chosen(name: str) -> None:
        if name:
            then(name)
        else:
            app.call_next(app.run_action, "another_namespace")

    choose(app, "Switch namespace", items, chosen)


def ask_for_name(app: App[Any], placement: Placement, then: Callable[[Pod | str], None]) -> None:
    prompt = Prompt(
        "Jump to", "a node or a pod, or part of its name", partial(find_by_part, placement)
    )
    ask(app, prompt, then)
