"""The explorer as a program: opening, switching and leaving."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from textual import events, on
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.driver import Driver
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Static

import podgrid_themes
from podgrid_engine.explain.pod_lookup import find_pod
from podgrid_engine.model.app import App as OwnApp
from podgrid_engine.model.pod import Pod
from podgrid_engine.render.spans import Tone, span
from podgrid_engine.session import Session
from podgrid_engine.sources.demo import Demo
from podgrid_engine.sources.loading import FoundApp, NoClusterError, SourceSpec
from podgrid_engine.sources.request import Request
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.text import counted, printable
from podgrid_engine.whatif.lookup import workloads_named
from podgrid_themes.palettes import DARK, THEMES
from podgrid_tui import settings
from podgrid_tui.apps import AppList, is_in_repository
from podgrid_tui.collecting import CycleCollector
from podgrid_tui.explorer import Explorer
from podgrid_tui.following import WATCHING
from podgrid_tui.jobs import Jobs
from podgrid_tui.painting import plain
from podgrid_tui.sheets.choosing import ask, choose, complain
from podgrid_tui.sheets.menu import Item, Menu
from podgrid_tui.sheets.prompt import Prompt
from podgrid_tui.terminal import has_unread_input, reporting_to
from podgrid_tui.type_ahead import TypeAhead
from podgrid_tui.verdicts import first_of_interest, standings_at_once

_THEMES_FOLDER = Path(podgrid_themes.__file__).parent
# In seconds. Loading that ends so soon shows its result without saying "Loading…" first. At the
# start it gets longer, since no screen is waiting for keys and that message would delay the first.
_PATIENCE, _PATIENCE_AT_THE_START = 0.1, 0.4
# Background work gives way to these.
_URGENT = (events.Key, events.MouseDown, events.MouseScrollDown, events.MouseScrollUp)


class Loading(Screen[None]):
    BINDINGS = [Binding("q,escape", "app.quit", "quit")]

    def __init__(self) -> None:
        super().__init__()
        self.message = Static("Loading…")

    def compose(self) -> ComposeResult:
        yield self.message


class ExplorerApp(App[InputError]):
    """Exits with the error, if the first thing that it is asked to open cannot be."""

    TITLE = "podgrid"
    ENABLE_COMMAND_PALETTE = False
    CSS_PATH = [_THEMES_FOLDER / "rules.tcss", _THEMES_FOLDER / "explorer.tcss"]
    BINDINGS = [Binding("ctrl+c", "quit", show=False)]

    class _Woken(Message):
        """A job has a result."""

    def __init__(
        self, request: Request, select: str | None = None, demos: Iterable[Demo] = ()
    ) -> None:
        super().__init__()
        self._request, self._select = request, select
        self._demos = list(demos)
        self.explorer: Explorer | None = None
        self.jobs = Jobs(lambda: self.post_message(self._Woken()), partial(complain, self))
        self._collector = CycleCollector()
        self.typed = TypeAhead(self, super().on_event)
        builtin = set(self.available_themes)
        for theme in THEMES.values():
            self.register_theme(theme)
        remembered = str(settings.recall("theme"))
        self.theme = remembered if remembered in THEMES else DARK.name
        for name in builtin:
            self.unregister_theme(name)
        self.animation_level = "none"

    def refresh_css(self, animate: bool = True) -> None:
        """Before there is a screen, Textual would parse the style sheets only to do so again."""
        if self.screen_stack:
            super().refresh_css(animate)
        else:
            self.stylesheet.set_variables(self.get_css_variables())

    def get_driver_class(self) -> type[Driver]:
        """Background work pauses as a key is read, or it would hold up the key's way to the UI."""

        def notice(message: Message) -> None:
            if isinstance(message, _URGENT):
                self.jobs.hold_back()

        return reporting_to(notice, super().get_driver_class())

    def get_default_screen(self) -> Screen[Any]:
        self._loading = Loading()
        return self._loading

    def on_mount(self) -> None:
        if not self.is_headless:
            self.jobs.has_unread_input = has_unread_input
        self.run_worker(self.typed.feed())
        self.set_interval(1, self._collect_if_idle)
        self._collector.hold()
        # While it mounts, Textual draws nothing, and would have to lay the first frame out again.
        self.call_later(self.open, self._request, self._select)

    def _collect_if_idle(self) -> None:
        if all(name.startswith(WATCHING) for name in self.jobs.running):
            self._collector.collect_if_due(self.jobs.quiet_seconds)

    def on_unmount(self) -> None:
        self.jobs.cancel_all()
        self._collector.restore()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, _URGENT):
            self.jobs.hold_back()
            self._collector.hold()
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.typed.add(event)
        else:
            await super().on_event(event)

    def post_display_hook(self) -> None:
        self.jobs.frame_is_out()
        self._collector.frame_is_out()

    @on(_Woken)
    def _deliver(self) -> None:
        self.jobs.deliver()

    def open(self, request: Request, select: str | None = None, like: OwnApp | None = None) -> None:
        """Open the only app, or the one that was read before as `like`. Otherwise offer them."""

        def load() -> Callable[[], None]:
            apps = AppList.read(request, self._progress)
            if found := apps.found[0] if len(apps.found) == 1 else like and apps.successor_of(like):
                return self._placed(apps, found, select)
            items = apps.items(select)
            if len(items) == 1:
                return self._placed(apps, items[0].value, select)
            return partial(self._offer_apps, apps, items, select)

        self._load(load, self._could_not_open)

    def _load(
        self, work: Callable[[], Callable[[], None]], failed: Callable[[InputError], None]
    ) -> None:
        """`work` runs in the background, and returns the call that shows its result."""
        self._say("Loading…")
        patience = _PATIENCE if self.explorer else _PATIENCE_AT_THE_START
        self.jobs.run("open", work, lambda show: show(), patience=patience, failed=failed)

    def _placed(self, apps: AppList, found: FoundApp, select: str | None) -> Callable[[], None]:
        session = apps.open(found, self._progress)
        return partial(self._show, apps, session, _first(session, apps.request, select))

    def _show(self, apps: AppList, session: Session, first: Pod | str | None) -> None:
        self.jobs.cancel_all()
        # The first frame goes before the findings.
        self.jobs.hold_back()
        self._collector.hold()
        while len(self.screen_stack) > 1:
            self.pop_screen()
        self._request, self.explorer = apps.request, Explorer(apps, session, first, self.jobs)
        self.push_screen(self.explorer)

    def action_apps(self) -> None:
        if not self.explorer:
            return
        known, sources = self.explorer.follower.apps, self._request.sources

        def load() -> Callable[[], None]:
            apps = known
            if sources.app:
                request = replace(known.request, sources=replace(sources, app=None))
                apps = AppList.read(request, self._progress)
            if len(apps.found) == 1 and known.request.base is not None:
                raise InputError(f"No other app has changed since {known.request.base}")
            if len(apps.found) == 1:
                raise InputError("There is no other app. To choose among apps, run podgrid FOLDER")
            return partial(self._offer_apps, apps, apps.items())

        def failed(error: InputError) -> None:
            self._restore_caption()
            complain(self, error)

        self._load(load, failed)

    def _offer_apps(
        self, apps: AppList, items: list[Item[FoundApp]], select: str | None = None
    ) -> None:
        explorer = self.explorer
        shown = explorer.bench.session.loaded.inventory.app if explorer else None
        is_same_cluster = apps.request.sources.context == self._request.sources.context
        current = apps.successor_of(shown) if shown and is_same_cluster else None

        def failed(error: InputError) -> None:
            self._offer_apps(apps, items)
            complain(self, error)

        def chosen(found: FoundApp | None) -> None:
            if found and found is not current:
                work = partial(self._placed, apps, found, select)
                self._unless_unsaved(partial(self._load, work, failed))
            elif not explorer:
                self.exit()

        self._restore_caption()
        noun = "changed app" if apps.bases else "app"
        menu = Menu(
            f"Open one of {counted(len(items), noun)}", items, lambda _: None, filtered=True
        )
        self.push_screen(menu.add_class("-tall"), chosen)

    def _restore_caption(self) -> None:
        if self.explorer:
            self.explorer.show_frame()
        else:
            self._say("Each app is shown by itself. Later, ctrl+o switches to another.")

    def _progress(self, text: str) -> None:
        self.jobs.soon("open", partial(self._say, text))

    def _say(self, text: str) -> None:
        if self.explorer:
            self.explorer.show_caption([span(text)])
        else:
            self._loading.message.update(plain(text))

    def _could_not_open(self, error: InputError) -> None:
        asked_for_nothing = self._request.sources == SourceSpec(
            namespace=self._request.sources.namespace
        )
        if self.explorer:
            self.explorer.show_caption([span(str(error), Tone.BAD)])
        elif isinstance(error, NoClusterError) and asked_for_nothing:
            self._offer_a_start()
        else:
            self.exit(error)

    def _offer_a_start(self) -> None:
        title, items = "Demos", self._demo_items()
        if is_in_repository():
            self._say("No cluster is set up. podgrid . opens the apps in this repository.")
            here = replace(self._request, sources=replace(self._request.sources, searched=(".",)))
            title = "This repository, or a demo"
            items.insert(0, Item("podgrid .", "Its charts, kustomizations and manifests", here))
        else:
            self._say("No cluster is set up. Open manifests with podgrid PATH, or try a demo.")
        menu = Menu(title, items, lambda _: None)
        self.push_screen(menu, lambda request: self.open(request) if request else self.exit())

    def _demo_items(self) -> list[Item[Request]]:
        return [Item(each.name, each.question, Request(demo=each)) for each in self._demos]

    def action_demos(self) -> None:
        menu = Menu("Open a demo", self._demo_items(), lambda _: None)
        ask(self, menu, lambda request: self._unless_unsaved(partial(self.open, request)))

    def action_context(self) -> None:
        from podgrid_engine.sources.live.kubeconfig import context_names

        request = self._request

        def switch(context: str) -> None:
            other = Request(
                replace(request.sources, context=context),
                options=request.options,
                base=request.base,
            )
            self._reopen(other)

        def offer(names: list[str]) -> None:
            choose(self, "Switch context", [Item(name, "", name) for name in names], switch)

        self.jobs.run("contexts", partial(context_names, request.sources.kubeconfig), offer)

    def action_another_namespace(self) -> None:
        """For a user who may list only one namespace at a time."""

        def switch(namespace: str) -> None:
            sources = replace(self._request.sources, namespace=namespace or None)
            self._reopen(replace(self._request, sources=sources))

        ask(self, Prompt("Read the cluster again for", "a namespace", str), switch)

    def _reopen(self, request: Request) -> None:
        shown = self.explorer.bench.session.loaded.inventory.app if self.explorer else None
        self._unless_unsaved(partial(self.open, request, like=shown))

    async def action_quit(self) -> None:
        self._unless_unsaved(self.exit)

    def _unless_unsaved(self, go_on: Callable[[], None]) -> None:
        explorer = self.explorer
        if not (explorer and explorer.has_unsaved_edits):
            go_on()
        elif not self.screen.has_class("-leaving"):
            items: list[Item[Callable[[], None]]] = [
                Item("Review and save", "", explorer.action_save),
                Item("Discard the edits", "", go_on),
            ]
            menu = Menu("There are unsaved edits", items, lambda _: None)
            ask(self, menu.add_class("-leaving"), lambda chosen: chosen())

    def action_next_theme(self) -> None:
        names = list(THEMES)
        self.theme = names[(names.index(self.theme) + 1) % len(names)]
        settings.remember("theme", self.theme)

    def action_export(self) -> None:
        """Toasts go first, or the last export's would be in this one."""
        self.screen.query("Toast").set(display=False)
        self.screen.refresh(layout=True).call_after_refresh(self._export)

    def _export(self) -> None:
        try:
            self.notify(printable(f"Wrote {self.save_screenshot()}"), markup=False)
        except OSError as error:
            complain(self, f"cannot write {error.filename}: {error.strerror}")


def _worst_changed(session: Session) -> str | None:
    """In a comparison, what was wrong before must not draw the eye from the change."""
    if not session.base:
        return None
    placement, standings = session.placement, standings_at_once(session)
    events = placement.events[placement.stages[-1].events.start :]
    moved = {each.pod.workload for each in events if each.pod} & standings.keys()
    return min(sorted(moved), key=lambda id_: standings[id_].rank, default=None)


def _first(session: Session, request: Request, select: str | None) -> Pod | str | None:
    """The pod, or the id of the workload, to open on."""
    placement, name = session.placement, select or (request.demo and request.demo.focus)
    if not name and (changed := _worst_changed(session)):
        return changed
    if not name:
        return first_of_interest(session, request.sources.namespace)
    # k9s gives no kind. Namesakes stand side by side in the list.
    if named := workloads_named(placement.workloads, name, placement.cluster.inventory.namespace):
        return named[0].id
    return find_pod(placement, name) if select else None
