"""`podgrid check`."""

from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial

import click
from msgspec import Struct
from msgspec.structs import replace

from podgrid.cli.check_apps import sessions_to_check
from podgrid.cli.check_diff import print_patch
from podgrid.cli.check_json import findings_json
from podgrid.cli.check_report import Report, origin, prove_fixes, revised
from podgrid.cli.check_sarif import findings_sarif
from podgrid.cli.check_text import findings_text, shown_in_full, unchecked_count
from podgrid.cli.output import print_json, print_lines, progress_line, warn
from podgrid.cli.request import takes_paths, takes_sources
from podgrid_engine.findings.across_apps import AppChecker
from podgrid_engine.findings.check import all_checks
from podgrid_engine.findings.finding import Finding, Severity
from podgrid_engine.findings.fixes.amending import last_versions
from podgrid_engine.findings.fixes.repair import repairs
from podgrid_engine.findings.fixes.spelling import nearest
from podgrid_engine.findings.run import check
from podgrid_engine.model.app import AppKind
from podgrid_engine.model.document import Document, Generated, ObjectKey
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.session import Session
from podgrid_engine.sources.request import Request
from podgrid_engine.sources.saving import Revision, SavePlan, can_save, plan_save, saver_of, write
from podgrid_engine.support import workers
from podgrid_engine.support.collector import collector_slowed
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import Progress, quiet
from podgrid_engine.support.text import counted, listed
from podgrid_engine.whatif.proof import Fix
from podgrid_engine.whatif.unseen_volumes import WHAT_DIFF_SAYS

_NEVER = "never"
_MOST_PASSES = 20


class _Checker(Struct, frozen=True):
    ignored: Collection[str]
    quick: bool
    focus: str | None
    across_apps: AppChecker | None = None

    def __call__(self, session: Session, progress: Progress = quiet) -> list[Finding]:
        rehearse = not self.quick and self._in_sight(session)
        if rehearse and self.across_apps:
            findings = self.across_apps.check(session, rehearse, progress)
        else:
            findings = check(session, rehearse=rehearse, progress=progress)
        return [each for each in findings if each.rule not in self.ignored and self._shows(each)]

    def finds_nothing(self, session: Session) -> bool:
        """Most faults show without a rehearsal, and then none is begun."""
        return not (replace(self, quick=True)(session) or (not self.quick and self(session)))

    def _in_sight(self, session: Session) -> list[str]:
        """The workloads whose rehearsals could be shown."""
        workloads = session.placement.workloads
        if not self.focus:
            return list(workloads)
        documents = session.placement.cluster.inventory.documents
        written = (key for key, each in documents.items() if not isinstance(each.source, Generated))
        namespaces = {self.focus, *(key.namespace for key in written)}
        return [id_ for id_, each in workloads.items() if each.namespace in namespaces]

    def _shows(self, finding: Finding) -> bool:
        """-n narrows what is said of a cluster, but never hides a fault in a file."""
        namespace = (finding.workload or "").partition("/")[0]
        return bool(finding.file) or not self.focus or namespace in ("", self.focus)


class _Repairer(Struct):
    """Gathers the safe fixes of all apps. An object that they share is mended by the first."""

    find: _Checker
    may_change: Callable[[Document], bool]
    # With each fix, where the objects that it changes are written.
    taken: list[tuple[Finding, Fix, set[Hashable]]] = []
    revisions: dict[Hashable, Revision] = {}

    # The lines of values files that the fixes for earlier apps put right.
    mended: set[Hashable] = set()

    def repair(self, session: Session) -> None:
        inventory = last_versions(session)

        def is_open(key: ObjectKey) -> bool:
            document = inventory.documents.get(key)
            return bool(
                document and self.may_change(document) and _saved_as(document) not in self.revisions
            )

        def find(session: Session) -> list[Finding]:
            found = self.find(session)
            return [e for e in found if not self.mended or (e.rule, e.written) not in self.mended]

        taken = repairs(session, find, is_open)
        for finding, fix in taken:
            changed: set[Hashable] = {
                _saved_as(each.document) for each in revised(inventory, [fix])
            }
            self.taken.append((finding, fix, changed))
            if self._mends_its_line(finding, inventory):
                self.mended.add((finding.rule, finding.written))
        for each in revised(inventory, (fix for _, fix in taken)):
            self.revisions[_saved_as(each.document)] = each

    @staticmethod
    def _mends_its_line(finding: Finding, inventory: Inventory) -> bool:
        """A chart's further values files lie over its own, and need no fix that it has had."""
        is_helm = inventory.app and inventory.app.kind is AppKind.HELM
        return bool(is_helm and (written := finding.written) and written.file and written.address)

    def saved_by(self, plan: SavePlan) -> list[tuple[Finding, Fix]]:
        refused = {_saved_as(e.document) for unsaved in plan.unsaved for e in unsaved.revisions}
        return [(finding, fix) for finding, fix, changed in self.taken if not changed & refused]


def _saved_as(document: Document) -> tuple[Hashable, object]:
    """Apps share an object of a manifest file. A rendered one is saved for each app apart."""
    return origin(document), None if document.source.file else saver_of(document)


def _rule_ids(context: click.Context, flag: click.Parameter, texts: Sequence[str]) -> set[str]:
    ids = {id_ for text in texts for id_ in text.replace(",", " ").split()}
    for id_ in sorted(ids - all_checks().keys()):
        guess = "".join(f"; did you mean {each}?" for each in nearest(id_, all_checks(), 0.5)[:1])
        raise click.BadParameter(f"there is no rule {id_}{guess}")
    return ids


@click.command("check")
@takes_paths
@takes_sources
@click.option("-o", "--output", type=click.Choice(["text", "json", "sarif"]), default="text")
@click.option("--diff", is_flag=True, help="Print the safe fixes as a patch; change nothing.")
@click.option("--fix", is_flag=True, help="Write the safe fixes, and report what is left.")
@click.option(
    "--fail-on",
    type=click.Choice([*map(str, Severity), _NEVER]),
    default=str(Severity.ERROR),
    help="The mildest severity that gives exit status 1. By default, error.",
)
@click.option(
    "--fail-on-unchecked", is_flag=True, help="Give exit status 1 if anything is unchecked."
)
@click.option(
    "--ignore", metavar="RULE", multiple=True, callback=_rule_ids, help="Leave out these rules."
)
@click.option("--quick", is_flag=True, help="Rehearse nothing, and offer no fixes.")
@collector_slowed()
@workers.allowed()
def command(
    request: Request,
    output: str,
    diff: bool,
    fix: bool,
    fail_on: str,
    fail_on_unchecked: bool,
    ignore: set[str],
    quick: bool,
) -> int:
    """Find placement rules that fail or do nothing, with fixes that are proved to work."""
    if diff and (fix or output != "text"):
        raise click.UsageError(f"--diff cannot go with {'--fix' if fix else f'-o {output}'}")
    find = _Checker(ignore, quick, request.sources.namespace)
    if fix:
        _fix(request, find)
    report, repairer = Report(), _Repairer(find, lambda document: True)
    with progress_line() as progress:
        apps = request.load_apps(progress)
        find = replace(find, across_apps=AppChecker() if len(apps) > 1 else None)
        for session in sessions_to_check(request, apps, report, find.finds_nothing, progress):
            progress("Checking")
            report.add(session, find(session, progress), with_fixes=not (quick or diff))
            if diff:
                repairer.repair(session)
        print_report = _printer(report, output, progress)
    # A check that passes on the wrong folder would go on passing unnoticed.
    if not report.has_subject:
        if report.unchecked and not diff:
            print_report()
        else:
            for each in report.assumptions:
                warn(each)
        others = "objects that podgrid cannot judge" if report.unchecked else "other objects"
        title = f"{report.title}: " if len(report.apps) < 2 else ""
        raise InputError(f"{title}there is no workload to check, only {others}")
    if diff:
        _print_diff(repairer, report)
    else:
        print_report()
    failing = () if fail_on == _NEVER else report.findings
    fails = any(each.finding.severity.reaches(Severity(fail_on)) for each in failing)
    return int(fails or (fail_on_unchecked and bool(report.unchecked)))


def _fix(request: Request, find: _Checker) -> None:
    for _ in range(_MOST_PASSES):
        if not _fix_once(request, find):
            return


def _fix_once(request: Request, find: _Checker) -> bool:
    """Whether to go again. Apps share files, so a fix for one may have to wait for another's."""
    records: set[str] = set()

    def may_change(document: Document) -> bool:
        if not (is_manifest := can_save(document)) and document.source.file:
            records.add(document.source.name)
        return is_manifest

    repairer, has_files = _Repairer(find, may_change), False
    with progress_line() as progress:
        for session in request.open_apps(progress):
            inventory = last_versions(session)
            own = inventory.app.documents if inventory.app else ()
            has_files = has_files or bool(inventory.files) or any(map(can_save, own))
            if has_files:
                progress("Checking")
                repairer.repair(session)
    if not has_files:
        raise InputError("--fix needs files to write to; --diff prints the changes instead")
    plan = plan_save(repairer.revisions.values())
    write(replace(plan, unsaved=()))
    for finding, fix in repairer.saved_by(plan):
        warn(f"Fixed {finding.rule} in {finding.file or finding.workload}: {fix.title}")
        _warn_of_caveat(fix)
    if plan.files and (plan.unsaved or repairer.mended):
        return True
    _warn_of(plan)
    for name in sorted(records):
        warn(f"{name} is a record of a cluster, so --fix leaves it alone.")
    return False


def _warn_of_caveat(fix: Fix) -> None:
    if fix.caveat:
        warn(f"The fix adds a required rule, and {fix.caveat}. {WHAT_DIFF_SAYS}")


def _warn_of(plan: SavePlan) -> None:
    for note in plan.notes:
        warn(note)
    for revisions, why in plan.unsaved:
        warn(f"Cannot fix {listed(str(each.document.key) for each in revisions)}: {why}")


def _print_diff(repairer: _Repairer, report: Report) -> None:
    plan = plan_save(repairer.revisions.values())
    count = len(saved := repairer.saved_by(plan))
    for _, fix in saved:
        _warn_of_caveat(fix)
    _warn_of(plan)
    print_patch(plan)
    fixes = f"{count:,} safe fix{'' if count == 1 else 'es'}"
    warn(f"{fixes} for {counted(len(report.findings), 'finding')}{unchecked_count(report)}.")


def _printer(report: Report, output: str, progress: Progress) -> Callable[[], None]:
    """Prove the fixes now, while the user can see how far that has come, and print them later."""
    if output == "json":
        return partial(print_json, findings_json(report, progress))
    if output == "sarif":
        prove_fixes(report.findings, progress)
        return lambda: print_json(findings_sarif(report))
    prove_fixes(shown_in_full(report), progress)
    return partial(_print_text, report)


def _print_text(report: Report) -> None:
    for each in report.chief_assumptions:
        warn(each)
    print_lines(findings_text(report))
