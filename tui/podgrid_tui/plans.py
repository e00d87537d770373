"""The plans that the what-if menu and the Summary open. Each is previewed once it is worked out."""

from collections.abc import Callable
from functools import partial

from podgrid_engine.cluster.node_grouping import group_label
from podgrid_engine.planning.advice import PlanOffer
from podgrid_engine.planning.plan import Plan
from podgrid_engine.planning.rebalance.planner import exposed_workloads, plan_rebalance
from podgrid_engine.planning.size.planner import plan_size
from podgrid_engine.planning.size.result import Survive
from podgrid_engine.planning.upgrade.planner import plan_upgrade
from podgrid_engine.render.plans.rebalance import rebalance_report
from podgrid_engine.render.plans.report import PlanReport, plan_lines, shortened, with_unchecked
from podgrid_engine.render.plans.size import size_report
from podgrid_engine.render.plans.upgrade import upgrade_report
from podgrid_engine.render.spans import Span, Tone, span
from podgrid_engine.session import Session
from podgrid_engine.support.errors import InputError
from podgrid_tui.main_screen import MainScreen
from podgrid_tui.sheets.menu import Item
from podgrid_tui.sheets.page import Page
from podgrid_tui.sheets.palette import Entry

_JOB = "plan"
_CHOICES = (("enter", "try it"), ("y", "copy the commands"))
# It runs on a thread.
MakeReport = Callable[[Session], PlanReport]


def plan_entries(screen: MainScreen) -> list[Entry]:
    """One line here puts a plan into the what-if menu and the palette."""

    def entry(title: str, detail: str, make: MakeReport, synonyms: str) -> Entry:
        return Item(title, detail, partial(show_plan, screen, title, make), synonyms=synonyms)

    cost = "plan, cost, price, cheapest, shrink, remove nodes, survive"
    entries, even = [], "plan, even out, skew, descheduler"
    placement, surge = screen.bench.session.placement, "plan, surge, replace nodes, node pool"
    workload = placement.workloads.get(screen.workload or "")
    if workload and workload.is_service and not workload.per_node:
        detail = f"{workload.title}, with the fewest evictions"
        entries.append(entry("Rebalance", detail, partial(_rebalance, [workload.id]), even))
    pod = screen.selection.pod
    node = placement.nodes.named(screen.selection.node or (pod.node if pod else None))
    if label := node and group_label(node):
        detail = f"{label}: what blocks it, and what goes down"
        entries.append(entry("Upgrade this node group", detail, partial(_upgrade, label), surge))
    return [
        *entries,
        entry("Upgrade every node group", "as its provider does", partial(_upgrade, None), surge),
        entry("Size the cluster", "the cheapest nodes that do", partial(_size, None), cost),
        entry("Size for a lost zone", "and still have room", partial(_size, "zone"), cost),
        entry("Rebalance all", "every exposed workload", partial(_rebalance, []), even),
    ]


def open_offer(screen: MainScreen, offer: PlanOffer) -> None:
    make = partial(_upgrade, offer.group) if offer.plan == "upgrade" else partial(_size, None)
    show_plan(screen, offer.title, make)


def _rebalance(ids: list[str], session: Session) -> PlanReport:
    return rebalance_report(plan_rebalance(session, ids or exposed_workloads(session)))


def _upgrade(label: str | None, session: Session) -> PlanReport:
    return upgrade_report(plan_upgrade(session, label))


def _size(survive: Survive | None, session: Session) -> PlanReport:
    return size_report(plan_size(session, survive))


class PlanPage(Page):
    """It offers a key only once there is a plan that gives the key something to do."""

    def __init__(self, title: str) -> None:
        waiting = [[Span("Planning…", Tone.MUTED)]]
        super().__init__(title, lambda _: waiting, *_CHOICES)
        self.plan: Plan | None = None

    def on_mount(self) -> None:
        self.offer(self.plan)

    def offer(self, plan: Plan | None) -> None:
        self.plan = plan
        usable = {"enter": plan and plan.steps, "y": plan and plan.commands}
        hints = [(key, meaning, f"choose({key!r})") for key, meaning in _CHOICES if usable[key]]
        # A small plan may be ready before the page is drawn.
        if self.panel.is_attached:
            self.show_hints(*hints, ("esc", "back", "cancel"))

    def action_choose(self, key: str) -> None:
        if self.plan and key == "y" and self.plan.commands:
            self.app.copy_to_clipboard("".join(f"{each}\n" for each in self.plan.commands))
            self.notify("Copied the commands")
        elif self.plan and key == "enter":
            self.finish(key)


def show_plan(screen: MainScreen, title: str, make: MakeReport) -> None:
    session, page = screen.bench.session, PlanPage(title)

    def planned(report: PlanReport) -> None:
        page.offer(report.plan)
        page.panel.show(partial(plan_lines, shortened(report, session.placement.nodes)))
        if report.plan.steps:
            screen.bench.preview(report.plan.as_one_step())

    def failed(error: InputError) -> None:
        page.panel.show([[span(str(error), Tone.BAD)]])

    def closed(key: str | None) -> None:
        screen.jobs.cancel(_JOB)
        screen.bench.preview(None)
        if key and page.plan and page.plan.steps:
            screen.bench.apply(page.plan.as_one_step())

    screen.app.push_screen(page, closed)

    def report() -> PlanReport:
        return with_unchecked(make(session), session.cluster.inventory)

    screen.jobs.run(_JOB, report, planned, failed=failed)
