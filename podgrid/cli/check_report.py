"""What a check found in all apps, with the text that fixes would change, for every format."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple, TypeVar

from msgspec import Struct

from podgrid_engine.findings.finding import Finding
from podgrid_engine.findings.fixes.amending import amended, last_versions
from podgrid_engine.findings.fixes.proof import Cure, proven_fixes
from podgrid_engine.model.app import App
from podgrid_engine.model.document import Document, Generated, Source
from podgrid_engine.model.edits import Edit, edited_documents
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.session import Session
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.unknown_nodes import why_nodes_are_unknown
from podgrid_engine.simulation.unread_pools import awaiting_unread_pools
from podgrid_engine.sources.saving import Revision, SavePlan, plan_save, revisions_of, why_not_saved
from podgrid_engine.support import workers
from podgrid_engine.support.interruption import Progress
from podgrid_engine.support.text import listed
from podgrid_engine.whatif.proof import Fix
from podgrid_engine.workloads.operators.unmodelled import NOTE_START, Unchecked, unchecked_in

T = TypeVar("T")

_MOST_ASSUMPTIONS = 4


class Offer(Struct, frozen=True, dict=True):
    fix: Fix
    inventory: Inventory

    @cached_property
    def plan(self) -> SavePlan:
        """It renders nothing, so the change to a rendered object is shown on the object."""
        return plan_save(revised(self.inventory, [self.fix]), render=False)

    @property
    def is_savable(self) -> bool:
        """Whether its source would take it, as far as that can be told without rendering."""
        documents, changes = self.inventory.documents, self.fix.edit.changes
        return bool(self.plan.files) or (
            bool(self.plan.patches)
            and not any(why_not_saved(documents[each.key], each.path) for each in changes)
        )


class Reported(Struct, eq=False, dict=True):
    finding: Finding
    # Where its fixes are proved. None if no fixes are wanted.
    session: Session | None
    # Where its workload is written.
    subject: Hashable
    # The apps in which it is found. The first is one that holds its object, if any does.
    apps: list[str] = []
    # Several, if one line of a values file, a template or a base gives them all the same fault.
    workloads: list[str] = []
    # Its fixes, if another core has proved them.
    proved: list[Fix] | None = None

    @property
    def app(self) -> str | None:
        return next(iter(self.apps), None)

    @cached_property
    def offers(self) -> Sequence[Offer]:
        """Proofs are slow, so they wait until a report shows them."""
        if not (session := self.session):
            return ()
        fixes = proven_fixes(session, self.finding, amended) if self.proved is None else self.proved
        return [Offer(each, last_versions(session)) for each in fixes]

    @property
    def is_fixable(self) -> bool:
        """Whether --fix would mend it. Only the safe suggestions need a proof for that."""
        finding, session = self.finding, self.session
        # What --set gives is in no file.
        if not session or (finding.location and not finding.file):
            return False
        if "offers" in vars(self):
            return any(each.fix.safe and each.is_savable for each in self.offers)
        fixes = Cure(session, finding).safe_fixes(amended)
        return any(Offer(each, last_versions(session)).is_savable for each in fixes)


def proving(
    work: Callable[[Reported], T], shown: Sequence[Reported], progress: Progress
) -> Iterator[tuple[Reported, T | None]]:
    """As `workers.ahead`, for work that proves each finding's fixes."""
    for number, answer in enumerate(workers.ahead(work, shown), 1):
        progress(f"Proving fixes: {number:,} of {len(shown):,} (--quick skips this)")
        yield answer


def prove_fixes(shown: Sequence[Reported], progress: Progress) -> None:
    for each, fixes in proving(_edits_that_fix, shown, progress):
        each.proved = fixes
        _ = each.offers


def _edits_that_fix(reported: Reported) -> list[Fix] | None:
    """None if a fix has a what-if, since that may refer to objects of which no copy would do."""
    fixes = [each.fix for each in reported.offers]
    return fixes if all(isinstance(step, Edit) for each in fixes for step in each.steps) else None


def gist(finding: Finding) -> Hashable:
    """What a finding says, whichever workload it says that of."""
    names = (finding.workload or "").split("/")[1:]
    names += [finding.location.document.key.name] if finding.location else []
    message = finding.message
    for name in filter(None, names):
        message = re.sub(rf"(?<![\w.-]){re.escape(name)}(?!\w)", "\0", message)
    return finding.rule, finding.severity, message


class Coverage(NamedTuple):
    """What a check of one app has looked at. Unlike a session, another core can send it."""

    has_subject: bool
    # Each workload's id, with where it is written.
    workloads: set[Hashable]
    # How many of them the app itself defines.
    own_workloads: int
    awaits_pools: bool
    assumptions: Sequence[str]


def coverage_of(session: Session) -> Coverage:
    placement, own = session.placement, _own_sources(session.loaded.inventory)
    written = {id_: each.document for id_, each in placement.workloads.items()}
    return Coverage(
        bool(placement.workloads or placement.refusals),
        {(id_, origin(each)) for id_, each in written.items()},
        sum(bool(each and each.source in own) for each in written.values()),
        bool(awaiting_unread_pools(placement)),
        list(dict.fromkeys(placement.assumptions)),
    )


def unjudged_in(placement: Placement) -> Iterator[Unchecked]:
    """The workloads that were placed, but not judged in full."""
    yield from _off_known_nodes(placement)
    yield from _repeated(each.document for each in placement.workloads.values())


def _own_sources(inventory: Inventory) -> set[Source]:
    return {each.source for each in inventory.app.documents} if inventory.app else set()


class Report:
    """Apps share a cluster and may share files, so what several have in common is kept once."""

    def __init__(self) -> None:
        self.title = ""
        # Whether there was anything to judge: a workload, values, or something that is at fault.
        self.has_subject = False
        # How many releases were not rendered, and had only their values checked.
        self.releases = 0
        # Each app, and how many workloads it defines.
        self.apps: dict[App, int] = {}
        self._findings: list[Reported] = []
        self._alike: dict[Hashable, list[Reported]] = {}
        self._by_line: dict[Hashable, Reported] = {}
        self._workloads: set[Hashable] = set()
        self._unchecked: dict[Hashable, Unchecked] = {}
        self._assumptions: dict[str, list[str]] = {}
        self._found_by_owner: set[Reported] = set()

    def add_coverage(
        self, inventory: Inventory, coverage: Coverage, unjudged: Iterable[Unchecked] = ()
    ) -> None:
        """What was and was not looked at in one app. One without findings needs no more."""
        app, self.title = inventory.app, self.title or inventory.title
        self.releases += sum(bool(each.values) for each in app.unchecked) if app else 0
        self.has_subject |= bool(coverage.has_subject or self.releases or (app and app.errors))
        self._workloads |= coverage.workloads
        if app:
            self.apps[app] = coverage.own_workloads
        for each in chain(unchecked_in(inventory, with_pools=coverage.awaits_pools), unjudged):
            self._unchecked.setdefault((each.what, origin(each.document)), each)
        for text in coverage.assumptions:
            self._assumptions.setdefault(text, []).append(app.name if app else "")

    def add(self, session: Session, findings: Sequence[Finding], *, with_fixes: bool) -> None:
        placement, inventory = session.placement, last_versions(session)
        self.add_coverage(inventory, coverage_of(session), unjudged_in(placement))
        self.has_subject |= bool(findings)
        app, own = inventory.app, _own_sources(inventory)
        written = {id_: each.document for id_, each in placement.workloads.items()}
        seen: set[Reported] = set()
        for finding in findings:
            at, subject = finding.location, origin(written.get(finding.workload or ""))
            line = finding.written
            place = at and (line, at.document.key, at.path)
            key = (finding.rule, finding.severity, finding.workload, place)
            alike = self._alike.setdefault(key, [])
            # The objects of a live cluster have no line, so they cannot share one.
            is_written = at and not isinstance(at.document.source, Generated)
            fault = (line, gist(finding)) if is_written else None
            reported = _earlier(finding, subject, alike, seen) or self._by_line.get(fault)
            if not reported:
                reported = Reported(finding, session if with_fixes else None, subject)
                alike.append(reported)
                self._findings.append(reported)
                if fault:
                    self._by_line[fault] = reported
            if finding.workload and finding.workload not in reported.workloads:
                reported.workloads.append(finding.workload)
            if app and reported not in seen:
                reported.apps.append(app.name)
            if app and at and at.document.source in own and reported not in self._found_by_owner:
                self._found_by_owner.add(reported)
                reported.apps.insert(0, reported.apps.pop())
            seen.add(reported)

    @property
    def findings(self) -> list[Reported]:
        return sorted(self._findings, key=lambda each: each.finding.severity.rank)

    @property
    def workloads(self) -> int:
        return len(self._workloads)

    @property
    def unchecked(self) -> list[Unchecked]:
        return list(self._unchecked.values())

    @property
    def chief_assumptions(self) -> list[str]:
        """Of the many that hold for a few apps each, those that hold for the most.

        Those about unchecked objects are left out, since the report lists these itself.
        """
        texts = zip(self.assumptions, self._assumptions.values(), strict=True)
        reach = {text: len(apps) for text, apps in texts if NOTE_START not in text}
        partial = [text for text, count in reach.items() if count < len(self.apps)]
        left_out = set(sorted(partial, key=lambda text: -reach[text])[_MOST_ASSUMPTIONS:])
        if len(left_out) < 2:
            return list(reach)
        more = f"{len(left_out):,} more assumptions hold for some apps; -o json lists them."
        return [*(text for text in reach if text not in left_out), more]

    @property
    def assumptions(self) -> list[str]:
        """One that does not hold for every app names those for which it does."""
        return [
            text if len(apps) >= len(self.apps) else f"In {listed(apps)}: {text}"
            for text, apps in self._assumptions.items()
        ]


def _earlier(
    finding: Finding, subject: Hashable, alike: Sequence[Reported], seen: set[Reported]
) -> Reported | None:
    """The same finding in an earlier app. `seen` are those that this app has already.

    A workload has other neighbours in each app, so its message may name other nodes and odds.
    """
    same = [each for each in alike if each.finding.message == finding.message]
    others = [each for each in alike if subject and each.subject == subject and each not in seen]
    return next(iter(same + others), None)


def _off_known_nodes(placement: Placement) -> Iterator[Unchecked]:
    awaiting = awaiting_unread_pools(placement)
    for id_, workload in placement.workloads.items():
        if id_ in awaiting:
            message = "No NodePool here takes all its pods, but one that was not read may."
            yield Unchecked(id_, message, workload.document)
        elif why := why_nodes_are_unknown(placement, id_):
            message = f"Its spread over zones and nodes was not judged: {why}."
            yield Unchecked(id_, message, workload.document)


def _repeated(workloads: Iterable[Document | None]) -> Iterator[Unchecked]:
    """Manifests that a later one in the same file replaces, as after `cat prod.yaml test.yaml`."""
    for last in filter(None, workloads):
        first = last.baseline
        is_repeated = first and first.source is last.source and first.address != last.address
        if first and is_repeated and not first.admitted and first.body != last.body:
            why = "It is defined again further down, and only the last version was judged."
            yield Unchecked(f"{first.key.kind}/{first.key.name}", why, first)


def origin(document: Document | None) -> Hashable:
    """Where an object is written, which is the same in every app that has it."""
    return document and (document.source.name, document.address, document.key)


def revised(inventory: Inventory, fixes: Iterable[Fix]) -> list[Revision]:
    return revisions_of(inventory, edited_documents(inventory, (fix.edit for fix in fixes)))
