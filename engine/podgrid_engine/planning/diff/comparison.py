"""Compares the placement of one app before a change with that after it."""

import re
from collections import Counter
from collections.abc import Collection, Container, Hashable, Iterator, Sequence
from functools import partial
from itertools import islice

from podgrid_engine.analysis.verdicts import VerdictLevel, quick_verdict, verdict
from podgrid_engine.analysis.verdicts.promise import shares_outages
from podgrid_engine.cluster.pod_store import Event, EventType
from podgrid_engine.findings.finding import SINGLE_REPLICA, Finding
from podgrid_engine.findings.fixes.amending import amended
from podgrid_engine.findings.run import check, proven_fixes
from podgrid_engine.findings.summary import advice
from podgrid_engine.model.app import AppKind, Problem
from podgrid_engine.model.document import Document, FileLine
from podgrid_engine.model.edits import Edit
from podgrid_engine.model.node import Node
from podgrid_engine.model.paths import value_at
from podgrid_engine.model.workload import Workload
from podgrid_engine.planning.diff.differences import changed_paths, placing_paths
from podgrid_engine.planning.diff.disclosures import assumed_labels, unexplained
from podgrid_engine.planning.diff.outcome import (
    MOST_FIXES,
    ChangedFinding,
    ChangeKind,
    Excuse,
    NotJudged,
    Regression,
    RevisionComparison,
    RolloutOutcome,
    WorkloadChange,
    WorkloadState,
)
from podgrid_engine.planning.diff.pairing import AppChange, AppVersion
from podgrid_engine.planning.diff.preview import ChangePreview
from podgrid_engine.planning.diff.regressions import (
    Symptom,
    blame,
    is_accepted,
    is_refusal,
)
from podgrid_engine.session import Session
from podgrid_engine.simulation.old_templates import partition_of
from podgrid_engine.simulation.summaries import old_pods
from podgrid_engine.support import workers
from podgrid_engine.support.lazy import lazy
from podgrid_engine.whatif.proof import Fix, Intent
from podgrid_engine.workloads.operators.unmodelled import NOTE_START, unchecked_in

# In a larger cluster, only the namespaces of the change and the workloads whose pods move are
# examined.
_MOST_TO_EXAMINE_ALL = 100
# So few verdicts take less time than starting workers does.
_MOST_TO_JUDGE_ALONE = 3
# What is unchecked for one of these reasons is out of podgrid's reach, and may well render.
_OUT_OF_REACH = re.compile(
    r"--fetch|not here|in this repository|in a clone|podgrid (?:runs|does)|not kept in git"
    r"|not on the PATH|could not be|did not finish|placeholder|Pipe"
)


def compare_app(
    preview: ChangePreview, so_far: RevisionComparison, others: set[Hashable]
) -> RevisionComparison:
    """What one app adds. `others` are the origins of the objects that other apps report on."""
    result = RevisionComparison(so_far.base, so_far.commit, so_far.total_apps)
    result.apps.append(preview.change.names[0])
    _compare_problems(preview, result)
    if preview.applied or preview.removed:
        _AppComparison(preview, result, others, MOST_FIXES - len(so_far.regressions)).run()
    return result


def origins(change: AppChange) -> set[Hashable]:
    versions = filter(None, (change.old, change.new))
    return {_origin(each) for version in versions for each in version.app.documents}


def _origin(document: Document) -> Hashable:
    return document.key, document.source.name


def _compare_problems(preview: ChangePreview, result: RevisionComparison) -> None:
    """An app that no longer renders is a regression. One that never did cannot be judged."""
    old, new, name = preview.change.old, preview.change.new, preview.change.names[0]
    known = Counter(map(_gist, old.problems if old else ()))
    was_broken = bool(old and old.app.errors and not old.own)
    stopped = bool(old and old.own and new and not new.own)
    for each in new.problems if new else ():
        is_new = known[_gist(each)] <= 0
        known[_gist(each)] -= 1
        is_error = bool(new and each in new.app.errors)
        fails = is_error or (stopped and not _OUT_OF_REACH.search(each.why))
        if fails and is_new and not was_broken:
            lead = "It no longer renders" if old else "It does not render"
            message = f"{lead}: {each.why}"
            result.regressions.append(
                Regression(name, None, "broken-source", message, each.location)
            )
        elif is_new or (new and _is_reached(each, new)):
            why = f"It was broken before the change too: {each.why}" if is_error else each.why
            result.unchecked.append(NotJudged(each.what, why, each.location))
    if old and old.problems and not (new and new.problems):
        first = old.problems[0]
        why = f"At the base it could not be judged, so its objects are not compared: {first.why}"
        result.unchecked.append(NotJudged(first.what, why, None))


def _is_reached(problem: Problem, version: AppVersion) -> bool:
    """A change to one plain manifest leaves the others in its folder as they were."""
    is_plain = version.app.kind is AppKind.MANIFESTS and problem.what not in version.app.name
    return not is_plain or problem.location.file in version.changed_files


def _gist(problem: Problem) -> str:
    """What stays the same when lines are added above it."""
    return re.sub(r"\d+", "", problem.why)


class _AppComparison:
    def __init__(
        self,
        preview: ChangePreview,
        result: RevisionComparison,
        others: set[Hashable],
        most_fixes: int,
    ) -> None:
        self._most_fixes = most_fixes
        self._preview, self._result, self._others = preview, result, others
        self._app = preview.change.names[0]
        self._before, self._after = preview.before, preview.after
        self._was, self._now = self._before.placement, self._after.placement
        self._applied = {each.key: each for each in preview.applied}
        # The workloads that get stuck from some layout, which need not be the one on show.
        self._stuck_elsewhere: set[str | None] = set()

    def run(self) -> None:
        result, examined = self._result, self._examined()
        earlier, later = (self._findings(each, examined) for each in (self._before, self._after))
        known = {each.identity: each.severity for each in reversed(earlier)}
        new = [
            each
            for each in later
            if each.identity not in known or each.severity.rank < known[each.identity].rank
        ]
        troubled = set()
        for id_ in dict.fromkeys([*examined, *(each.workload for each in new)]):
            own = [each for each in new if each.workload == id_]
            if id_ in self._gone:
                continue
            found = blame(self._preview, id_, own)
            for each in found.regressions:
                troubled.add(id_)
                if each.seen_in:
                    self._stuck_elsewhere.add(id_)
                self._report(each)
            excuses = (Excuse(self._app, id_, e.rule, e.message, why) for e, why in found.excused)
            result.excused += islice(excuses, 1)
        result.workloads += (listed := list(self._changes(examined, troubled)))
        self._compare_findings(earlier, later, new, examined)
        result.excused += unexplained(result, self._preview.touches_placement)
        result.unchecked += self._unchecked(listed)
        for label, entry in assumed_labels(self._preview, listed):
            result.assumed_labels.append(label)
            result.unchecked.append(entry)
        notes = (each for each in self._now.assumptions if NOTE_START not in each)
        result.assumptions += [each for each in notes if each not in result.assumptions]

    def _findings(self, session: Session, examined: Collection[str]) -> list[Finding]:
        """Rehearsals are slow, so only the workloads that the change reaches directly get them."""
        workloads = self._now.workloads
        reached = [e for e in examined if e in self._moved or self._is_changed(workloads[e])]
        return check(session, only=examined, rehearse=self._preview.touches_placement and reached)

    @lazy
    def _events(self) -> Sequence[Event]:
        """Those that the change brings about."""
        return self._now.events[self._now.stages[-1].events.start :]

    @lazy
    def _moved(self) -> Collection[str]:
        return {each.pod.workload for each in self._events if each.pod}

    @lazy
    def _gone(self) -> Collection[str]:
        """A simulation keeps a deleted workload, with no pods."""
        documents = self._now.cluster.inventory.documents
        return {
            id_
            for id_, each in self._now.workloads.items()
            if each.document
            and not self._now.store.pods_of(id_)
            and id_ in self._was.workloads
            and (each.document.key not in documents or self._is_dropped_part(each))
        }

    def _is_dropped_part(self, workload: Workload) -> bool:
        """A part that an operator's object no longer has still refers to the old object."""
        applied = self._applied.get(workload.document.key) if workload.document else None
        is_stale = applied and workload.document and applied.body != workload.document.body
        return bool(is_stale and workload.component and not workload.controller.replicas)

    def _examined(self) -> list[str]:
        keys = [*self._applied, *(each.key for each in self._preview.removed)]
        namespaces = {key.namespace for key in keys}
        is_small = len(self._now.workloads) <= _MOST_TO_EXAMINE_ALL

        def is_wanted(each: Workload) -> bool:
            if each.document and _origin(each.document) in self._others:
                return not self._is_changed(each) and each.id not in self._gone
            if each.id in self._moved or self._is_changed(each) or each.id in self._gone:
                return True
            return self._preview.touches_placement and (is_small or each.namespace in namespaces)

        return [id_ for id_, each in self._now.workloads.items() if is_wanted(each)]

    def _is_changed(self, workload: Workload) -> bool:
        return bool(self._causes(workload))

    def _causes(self, workload: Workload) -> list[Document]:
        """The applied objects that it is made from."""
        own = [workload.document.key] if workload.document else []
        keys = (*own, *sorted(workload.inputs), *sorted(workload.scaler_keys))
        return [self._applied[key] for key in keys if key in self._applied]

    def _changes(
        self, examined: Sequence[str], troubled: Container[str | None]
    ) -> Iterator[WorkloadChange]:
        before, after = self._states(examined)
        for id_ in examined:
            if change := self._change_of(id_, before.get(id_), after.get(id_), id_ in troubled):
                yield change

    def _states(self, examined: Sequence[str]) -> list[dict[str, WorkloadState]]:
        """Before the change and after it. Verdicts take most of the time, so other cores help."""
        sides = [
            (self._before, [id_ for id_ in examined if id_ in self._was.workloads]),
            (self._after, [id_ for id_ in examined if id_ not in self._gone]),
        ]
        # Each worker would rehearse those outages again, so it is given a whole side.
        if len(examined) > _MOST_TO_JUDGE_ALONE and shares_outages(self._now):
            return [sent or _states_in(side) for side, sent in workers.at_once(_states_in, sides)]
        return list(map(_states_in, sides))

    def _change_of(
        self, id_: str, before: WorkloadState | None, after: WorkloadState | None, is_troubled: bool
    ) -> WorkloadChange | None:
        workload = self._now.workloads[id_]
        rollout = self._rollout(workload) if before and after else None
        if not (before and after):
            kind = ChangeKind.REMOVED if before else ChangeKind.ADDED
        elif self._is_changed(workload):
            kind = ChangeKind.CHANGED
        elif is_troubled or rollout or _look(before) != _look(after):
            kind = ChangeKind.AFFECTED
        else:
            return None
        zones = [zone for zone in self._now.domains(id_) if zone]
        written = self._written(workload) if after else None
        nodes = self._new_nodes(id_)
        can_get_stuck = id_ in self._stuck_elsewhere
        return WorkloadChange(
            id_, self._app, kind, before, after, rollout, nodes, written, zones, can_get_stuck
        )

    def _rollout(self, workload: Workload) -> RolloutOutcome | None:
        if not old_pods(workload, self._was):
            return None
        if workload.revision == self._was.workloads[workload.id].revision:
            return None
        ready = {pod.name for pod in self._was.placed(workload.id) if pod.is_healthy}
        fewest = len(ready)
        for event in self._events:
            if (pod := event.pod) and pod.workload == workload.id:
                leaves = event.what in (EventType.DELETED, EventType.EVICTED)
                (ready.add if pod.is_healthy and not leaves else ready.discard)(pod.name)
                fewest = min(fewest, len(ready))
        waits = any(pod.workload == workload.id for pod in self._now.unplaced)
        is_behind = len(old_pods(workload, self._now)) > partition_of(workload)
        return RolloutOutcome(not (waits or is_behind), fewest)

    def _new_nodes(self, id_: str) -> list[Node]:
        """A node that was added for a surge pod may be empty again at the end."""
        used = {each.pod.node for each in self._events if each.pod and each.pod.workload == id_}
        names = (self._now.planned.keys() - self._was.planned.keys()) & used
        return list(filter(None, map(self._now.nodes.named, sorted(filter(None, names)))))

    def _written(self, workload: Workload) -> FileLine | None:
        """The first changed field that is still written, preferring those that place pods."""
        for document in self._causes(workload):
            if not (old := self._preview.change.before.get(document.key)):
                return document.locate()
            paths = placing_paths(old, document, self._preview.selected)
            paths = paths or list(changed_paths(old.body, document.body))
            # A chart stamps its version on every object.
            paths.sort(key=lambda e: (e[0] == "metadata", value_at(document.body, e) is None))
            return document.locate(paths[0] if paths else ())
        return None

    def _report(self, symptom: Symptom) -> None:
        finding, result = symptom.finding, self._result
        workload = self._now.workloads.get(symptom.workload or "")
        written = (finding and finding.written) or (workload and self._written(workload)) or None
        if symptom.rule == SINGLE_REPLICA and workload and (at := workload.replicas_at):
            written = at.document.locate(at.path)
        accepted = is_accepted(symptom, symptom.seen_in or self._after)
        fix = "" if accepted or len(result.regressions) >= self._most_fixes else self._fix(symptom)
        regression = Regression(
            self._app, symptom.workload, symptom.rule, symptom.message, written, fix
        )
        (result.accepted if accepted else result.regressions).append(regression)

    def _fix(self, symptom: Symptom) -> str:
        id_, finding = symptom.workload or "", symptom.finding
        if symptom.rule == SINGLE_REPLICA:
            return f"Keep its {self._was.workloads[id_].controller.replicas} replicas."
        session = symptom.seen_in or self._after
        if finding:
            fixes = proven_fixes(session, finding, amended)
        else:
            fixes = list(advice(session, id_, amended).actions)
        cures = (fix for fix in fixes if self._cures(fix, symptom))
        if (first := next(cures, None)) is None:
            return ""
        # To loosen a rule takes the change back, so a way to keep it is worth naming too.
        others = cures if first.rank is Intent.LOOSENS else ()
        other = next((each for each in others if each.rank is Intent.DISCARDS), None)
        words = " Or: ".join(map(_in_words, filter(None, (first, other))))
        return f"In that case: {words}" if symptom.seen_in else words

    def _cures(self, fix: Fix, symptom: Symptom) -> bool:
        """A remedy is proved for one pending pod, and may leave the others as they are."""
        session = start = symptom.seen_in or self._after
        id_ = symptom.workload
        for step in fix.steps:
            session = amended(session, step) if isinstance(step, Edit) else session.apply(step)
        was, now = (sum(e.workload == id_ for e in s.placement.unplaced) for s in (start, session))
        return not symptom.is_in(session) and (now < was or not now)

    def _compare_findings(
        self,
        earlier: Sequence[Finding],
        later: Sequence[Finding],
        new: Sequence[Finding],
        examined: Collection[str],
    ) -> None:
        """A finding that a plain restart would also bring or end is left out, as luck."""
        present = {each.identity for each in later}
        # Deleting a workload cures none of its faults.
        fixed = [e for e in earlier if e.identity not in present and e.workload not in self._gone]
        control = self._preview.rehearsal().control
        if control is not self._before and (new or fixed):
            scope = {each.workload for each in (*new, *fixed)}.intersection(examined)
            found = (
                later
                if control is self._after
                else self._findings(control, set(filter(None, scope)))
            )
            anyway = {(each.identity, each.severity) for each in found}
            stays = {each.identity for each in found}
            new = [e for e in new if is_refusal(e) or (e.identity, e.severity) not in anyway]
            fixed = [each for each in fixed if is_refusal(each) or each.identity in stays]
        self._result.new_findings += (self._described(each, each.written) for each in new)
        self._result.fixed_findings += (self._described(each, None) for each in fixed)

    def _described(self, finding: Finding, written: FileLine | None) -> ChangedFinding:
        rule, severity = finding.rule, str(finding.severity)
        return ChangedFinding(self._app, finding.workload, rule, severity, finding.message, written)

    def _unchecked(self, listed: Sequence[WorkloadChange]) -> Iterator[NotJudged]:
        removed = {each.key for each in self._preview.removed}
        for placement, keys in ((self._now, self._applied.keys()), (self._was, removed)):
            for each in unchecked_in(placement.cluster.inventory) if keys else ():
                if each.document and each.document.key in keys:
                    yield NotJudged(each.what, each.why, None if keys is removed else each.written)
        for name, is_in_use in self._preview.change.removed_namespaces.items():
            if is_in_use:
                why = (
                    "It is removed, but objects are still defined in it. If it is pruned, "
                    "everything in it is deleted; podgrid assumes that it stays."
                )
                yield NotJudged(f"Namespace {name}", why, None)
        refused = {each.document.key for each in self._was.refusals}
        for refusal in self._now.refusals[len(self._now.cluster.refusals) :]:
            if (key := refusal.document.key) in refused and key in self._applied:
                why = f"The API server refuses it, as it did before the change: {refusal.message}."
                yield NotJudged(str(key), why, self._applied[key].locate())
                refused.remove(key)
        for change in listed:
            found = change.after and quick_verdict(self._after, change.id)
            if found and found.level is VerdictLevel.UNKNOWN:
                yield NotJudged(change.id, found.reason, change.written)


def _in_words(fix: Fix) -> str:
    about = "; ".join(filter(None, [fix.outcome, fix.caveat * (fix.caveat not in fix.outcome)]))
    return f"{fix.title} ({about})." if about else f"{fix.title}."


def _states_in(side: tuple[Session, Sequence[str]]) -> dict[str, WorkloadState]:
    session, ids = side
    states = workers.ahead(partial(_state, session), ids)
    return {id_: sent or _state(session, id_) for id_, sent in states}


def _state(session: Session, id_: str) -> WorkloadState:
    placement = session.placement
    return WorkloadState(
        placement.workloads[id_].controller.replicas,
        len(placement.placed(id_)),
        sum(pod.workload == id_ for pod in placement.unplaced),
        placement.zones(id_),
        verdict(session, id_),
    )


def _look(state: WorkloadState) -> object:
    """A verdict's reason may name other nodes while nothing else differs."""
    return *state[:-1], state.verdict and state.verdict.level
