"""`podgrid check`."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import click

from podgrid.cli.check_json import findings_json
from podgrid.cli.check_report import Reported, plan_of, report
from podgrid.cli.check_sarif import findings_sarif
from podgrid.cli.check_text import findings_text
from podgrid.cli.output import print_json, print_lines, print_text, progress_line, warn
from podgrid.cli.request import takes_sources
from podgrid.engine.errors import InputError
from podgrid.engine.findings.amending import last_versions
from podgrid.engine.findings.check import check
from podgrid.engine.findings.finding import Finding, Severity
from podgrid.engine.findings.repair import Repairs, repairs
from podgrid.engine.findings.rule import all_rules
from podgrid.engine.findings.spelling import nearest
from podgrid.engine.model.document import Generated
from podgrid.engine.model.inventory import Inventory
from podgrid.engine.session import Session
from podgrid.engine.sources.manifests import Progress, quiet
from podgrid.engine.sources.saving import write
from podgrid.engine.text import counted
from podgrid.request import Request

_NEVER = "never"


@dataclass(frozen=True)
class _Checker:
    ignored: Collection[str]
    quick: bool
    focus: str | None

    def __call__(self, session: Session, progress: Progress = quiet) -> list[Finding]:
        rehearse = not self.quick and self._in_sight(session)
        findings = check(session, rehearse=rehearse, progress=progress)
        return [each for each in findings if each.rule not in self.ignored and self._shows(each)]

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


def _rule_ids(context: click.Context, flag: click.Parameter, texts: Sequence[str]) -> set[str]:
    ids = {id_ for text in texts for id_ in text.replace(",", " ").split()}
    for id_ in sorted(ids - all_rules().keys()):
        guess = "".join(f"; did you mean {each}?" for each in nearest(id_, all_rules(), 0.5)[:1])
        raise click.BadParameter(f"there is no rule {id_}{guess}")
    return ids


@click.command("check")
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
    "--ignore", metavar="RULE", multiple=True, callback=_rule_ids, help="Leave out these rules."
)
@click.option("--quick", is_flag=True, help="Rehearse nothing, and offer no fixes.")
def command(
    request: Request,
    output: str,
    diff: bool,
    fix: bool,
    fail_on: str,
    ignore: set[str],
    quick: bool,
) -> int:
    """Find placement rules that fail or do nothing, with fixes that are proved to work."""
    if diff and (fix or output != "text"):
        raise click.UsageError(f"--diff cannot go with {'--fix' if fix else f'-o {output}'}")
    find = _Checker(ignore, quick, request.sources.namespace)
    if fix:
        _fix(request, find)
    with progress_line() as progress:
        session = _opened(request, progress)
        findings = find(session, progress)
        inventory = last_versions(session)
        reported = report(session, inventory, findings, progress, with_fixes=not (quick or diff))
        taken = repairs(session, find, inventory.documents.__contains__) if diff else ()
    if diff:
        _print_diff(inventory, taken, findings)
    else:
        _print(session, reported, output)
    failing = () if fail_on == _NEVER else findings
    return int(any(each.severity.reaches(Severity(fail_on)) for each in failing))


def _opened(request: Request, progress: Progress) -> Session:
    session = request.open(progress)
    progress("Checking")
    placement = session.placement
    # A check that passes on the wrong folder would go on passing unnoticed.
    if not placement.workloads and not placement.refusals:
        title = session.cluster.inventory.title
        for each in placement.assumptions:
            warn(each)
        raise InputError(f"{title}: there is no workload to check, only other objects")
    return session


def _fix(request: Request, find: _Checker) -> None:
    with progress_line() as progress:
        session = _opened(request, progress)
        inventory = last_versions(session)
        in_files = {key for key, each in inventory.documents.items() if each.source.file}
        if not in_files:
            raise InputError("--fix needs files to write to; --diff prints the changes instead")
        taken = repairs(session, find, in_files.__contains__)
    write(plan_of(inventory, (fix for _, fix in taken)))
    for finding, fix in taken:
        warn(f"Fixed {finding.rule} in {finding.file or finding.workload}: {fix.title}")


def _print_diff(inventory: Inventory, taken: Repairs, findings: Sequence[Finding]) -> None:
    diff = plan_of(inventory, (fix for _, fix in taken)).diff
    if diff and sys.stdout.isatty():
        print_text(diff.replace("\r\n", "\n"))
    else:
        # A patch applies only if it keeps every byte, such as a carriage return.
        click.echo(diff.encode(errors="surrogatepass"), nl=False)
    fixes = f"{len(taken):,} safe fix{'' if len(taken) == 1 else 'es'}"
    warn(f"{fixes} for {counted(len(findings), 'finding')}.")


def _print(session: Session, reported: Sequence[Reported], output: str) -> None:
    assumptions = session.placement.assumptions
    if output == "json":
        print_json(findings_json(reported, assumptions))
    elif output == "sarif":
        print_json(findings_sarif(reported, assumptions))
    else:
        for each in assumptions:
            warn(each)
        print_lines(findings_text(reported, len(session.placement.workloads)))
