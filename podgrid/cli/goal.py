"""`podgrid goal`."""

from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches

import click

from podgrid.cli.check_diff import masked_diff, print_patch
from podgrid.cli.check_report import origin, revised
from podgrid.cli.output import print_text, progress_line, warn
from podgrid.cli.request import takes_paths, takes_sources
from podgrid_engine.findings.fixes.amending import last_versions
from podgrid_engine.findings.goals import ApartFrom, Goal, KeepQuorum, Near, Survive, propose
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.labels import HOSTNAME, ZONE
from podgrid_engine.model.workload import Workload
from podgrid_engine.session import Session
from podgrid_engine.sources.loading import SeveralAppsError
from podgrid_engine.sources.request import Request
from podgrid_engine.sources.saving import SavePlan, plan_save, saver_of, why_not_saved, write
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import Progress
from podgrid_engine.support.text import listed
from podgrid_engine.whatif.lookup import find_workload, workloads_named
from podgrid_engine.whatif.proof import Fix

_GOALS: dict[str, Goal] = {
    "survive-zone": Survive(ZONE),
    "survive-node": Survive(HOSTNAME),
    "quorum-zone": KeepQuorum(ZONE),
    "quorum-node": KeepQuorum(HOSTNAME),
}
_RELATIONS: dict[str, type[ApartFrom | Near]] = {"apart": ApartFrom, "near": Near}


def _checked_goal(context: click.Context, _: click.Parameter, text: str) -> str:
    name, _equals, other = text.partition("=")
    if text in _GOALS or (name in _RELATIONS and other):
        return text
    known = [*_GOALS, *(f"{each}=WORKLOAD" for each in _RELATIONS)]
    guess = "".join(f"did you mean {each}? " for each in get_close_matches(text, known, 1))
    raise click.BadParameter(
        f"there is no goal {text}; {guess}The goals are {listed(known, most=6)}."
    )


@click.command("goal")
@click.argument("goal_text", metavar="GOAL", callback=_checked_goal)
@click.argument("name", metavar="WORKLOAD")
@takes_paths
@takes_sources
@click.option("--diff", is_flag=True, help="Print the proposal as a patch; change nothing.")
@click.option(
    "--write", "saves", is_flag=True, help="Save the proposal where the workload is kept."
)
def command(request: Request, goal_text: str, name: str, diff: bool, saves: bool) -> int:
    """Propose the rules that make a workload meet a goal, and prove them.

    \b
    survive-zone, survive-node   A replica is left if any one zone or node fails.
    quorum-zone, quorum-node     A majority of the replicas is left.
    apart=WORKLOAD               It never shares a node with that workload.
    near=WORKLOAD                It runs in the same zones as that workload.
    """
    if diff and saves:
        raise click.UsageError("--diff cannot go with --write")
    relation, _, other = goal_text.partition("=")
    with progress_line() as progress:
        session, workload = _open(request, name, other, progress)
        if other and _find(session, other).id == workload.id:
            raise InputError(
                f"{goal_text}: name another workload; for its own replicas, use survive-node"
            )
        goal = _RELATIONS[relation](_find(session, other).id) if other else _GOALS[goal_text]
        progress("Proving")
        answer, inventory = propose(session, workload.id, [goal]), last_versions(session)
        chosen = _first_savable(inventory, answer.fixes) if answer.fixes else None
    for each in session.placement.assumptions:
        warn(each)
    # With --diff, standard output holds the patch and nothing else.
    say = warn if diff else print_text
    say(f"{workload.id}: {goal.title}")
    if not chosen:
        say(answer.verdict)
        return int(not answer.met)
    fix, plan = chosen
    say(f"Proposal: {fix.title}\nOutcome: {fix.outcome}")
    say("\n".join(filter(None, (fix.price and f"Price: {fix.price}", answer.verdict))))
    for note in plan.notes:
        warn(note)
    if saves:
        _save(plan)
        return 0
    if diff and plan.unsaved:
        raise InputError(plan.unsaved[0].why)
    if diff:
        print_patch(plan)
    elif plan.unsaved:
        on_the_object = plan_save(revised(inventory, [fix]), render=False)
        say(f"\n{masked_diff(on_the_object)}\nIt cannot be saved. {plan.unsaved[0].why}")
    else:
        say(f"\n{masked_diff(plan)}" + "\n--write saves it." * (not plan.patches))
    return int(not answer.met)


def _open(request: Request, name: str, other: str, progress: Progress) -> tuple[Session, Workload]:
    """The workload, in the app that defines it."""
    sessions = list(request.open_apps(progress))
    having = [each for each in sessions if _named(each, name)]
    if not having:
        for app in filter(None, (each.loaded.inventory.app for each in sessions)):
            for problem in (*app.errors, *app.unchecked):
                warn(f"Not read: {problem}")
        for refusal in (each for session in sessions for each in session.cluster.refusals):
            if refusal.document.key.name == name.rpartition("/")[2]:
                raise InputError(f"the API server would refuse {name}: {refusal.message}")
        # This fails, and offers the nearest names in all apps.
        find_workload({k: v for e in sessions for k, v in e.cluster.workloads.items()}, name, "")
    owners = _without_test_values([each for each in having if _defines(each, name)] or having[:1])
    if len({_kept_in(each, name) for each in owners}) > 1:
        names = "".join(f"\n  {e.name}" for each in owners if (e := each.loaded.inventory.app))
        raise InputError(f"{name} is in {len(owners)} apps. Choose one with --app NAME:{names}")
    session = owners[0]
    workload = _find(session, name)
    if other and not _named(session, other) and any(_named(e, other) for e in sessions):
        with suppress(SeveralAppsError):
            return request.open(progress), workload
        raise InputError(
            f"{other} is in another app than {name}, and the apps cannot all be in one cluster. "
            "Give only the paths of those two."
        )
    return session, workload


def _without_test_values(sessions: Sequence[Session]) -> list[Session]:
    """The files in a chart's ci/ only test it, so its own values are the ones to change."""
    names = [app.name if (app := each.loaded.inventory.app) else "" for each in sessions]
    return [
        session
        for session, name in zip(sessions, names, strict=True)
        if not any(name.startswith(f"{chart}:ci/") for chart in names)
    ]


def _named(session: Session, name: str) -> list[Workload]:
    return workloads_named(session.cluster.workloads, name, session.loaded.inventory.namespace)


def _find(session: Session, name: str) -> Workload:
    return find_workload(session.cluster.workloads, name, session.loaded.inventory.namespace)


def _defines(session: Session, name: str) -> bool:
    """Every app also sees the workloads of the cluster beneath it, and of folders beside it."""
    app = session.loaded.inventory.app
    own = {each.source for each in app.documents} if app else set()
    return any(each.document and each.document.source in own for each in _named(session, name))


def _kept_in(session: Session, name: str) -> tuple[object, ...]:
    """Equal for apps that have the workload from one place, so that one change serves them all."""
    documents = filter(None, (each.document for each in _named(session, name)))
    return tuple((origin(each), saver_of(each)) for each in documents)


def _first_savable(inventory: Inventory, fixes: Sequence[Fix]) -> tuple[Fix, SavePlan]:
    """A chart may have no value for the best rule, but one for the next. Else it is the best."""
    refused = []
    for fix in fixes:
        plan = plan_save(revised(inventory, [fix]), inventory.kubectl)
        if not plan.unsaved:
            return fix, plan
        refused.append((fix, plan))
    return refused[0]


def _save(plan: SavePlan) -> None:
    if plan.patches:
        why = why_not_saved(plan.patches[0].revision.document)
        raise InputError(f"--write needs a file to write to, but {why}; --diff prints the change")
    write(plan)
    print_text(f"Saved {listed(each.name for each in plan.files)}.")
