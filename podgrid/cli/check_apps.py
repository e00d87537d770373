"""Opens the apps of a check in turn, while other cores clear those that have no finding.

A finding needs its session, for its fixes, so an app that has one is opened again here.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from podgrid.cli.check_report import Coverage, Report, coverage_of, unjudged_in
from podgrid_engine.model.version import NEWEST
from podgrid_engine.session import Session
from podgrid_engine.sources.loading import FoundApp
from podgrid_engine.sources.mappings import mapped_fields
from podgrid_engine.sources.request import Request
from podgrid_engine.support import workers
from podgrid_engine.support.interruption import Progress, quiet
from podgrid_engine.workloads.expansion import ExpansionContext
from podgrid_engine.workloads.kinds import BUILT_IN
from podgrid_engine.workloads.operators.known import operators_in

# An app with more workloads keeps every core busy by itself.
_MOST_WORKLOADS = 30


def sessions_to_check(
    request: Request,
    apps: Sequence[FoundApp],
    report: Report,
    is_sound: Callable[[Session], bool],
    progress: Progress,
) -> Iterator[Session]:
    """The apps in order. One that another core has found sound is added to the report instead."""
    open_ = request.opener(progress)

    def cleared(app: FoundApp) -> Coverage | None:
        session = open_(app.inventory(), quiet)
        is_clear = not any(unjudged_in(session.placement)) and is_sound(session)
        return coverage_of(session) if is_clear else None

    # These give every app the same workloads.
    has_common = request.live or request.clusters or request.what_ifs
    independent = {} if has_common or len(apps) < 2 else _independent(apps)
    results = workers.ahead(cleared, list(independent.values()))
    for number, app in enumerate(apps):
        progress("Checking")
        if number in independent and (coverage := next(results)[1]):
            report.add_coverage(app.inventory(), coverage)
        else:
            yield open_(app.inventory(), progress)


def _independent(apps: Sequence[FoundApp]) -> dict[int, FoundApp]:
    """By position, the small apps that have no workload in common with another.

    Apps share what was found about a workload, so the others must be checked in order.
    """
    uses = Counter(part for app in apps for part in app.parts)
    kinds = {
        ("", "Pod"),
        *BUILT_IN,
        *operators_in(ExpansionContext({}, NEWEST, {})),
        *mapped_fields(each for part in uses for each in part.documents),
    }
    keys = {part: [e.key for e in part.documents if e.key[:2] in kinds] for part in uses}
    given = Counter(chain(*keys.values()))
    apart = {
        part for part, count in uses.items() if all(count * given[key] == 1 for key in keys[part])
    }
    return {
        number: app
        for number, app in enumerate(apps)
        if apart.issuperset(app.parts)
        and sum(len(keys[part]) for part in app.parts) <= _MOST_WORKLOADS
    }
