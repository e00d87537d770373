from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from podgrid_engine.findings.check import CAUSE, Check, Topic
from podgrid_engine.findings.context import CheckContext, anchor
from podgrid_engine.findings.evidence.unstarted import unstarted_workloads
from podgrid_engine.findings.finding import Finding, Severity, Suggestions
from podgrid_engine.findings.fixes.suggesting import setting
from podgrid_engine.model.edits import Edit
from podgrid_engine.model.labels import OPERATING_SYSTEM
from podgrid_engine.model.pod import Pod, StartCause
from podgrid_engine.model.workload import Workload
from podgrid_engine.scheduler.nodes import Mask
from podgrid_engine.support.text import listed
from podgrid_engine.whatif.proof import Suggestion

_NODE_SELECTOR = ("spec", "nodeSelector")
# More than this are better protected by a taint on the nodes.
_MOST_AT_ONCE = 50


class WrongOperatingSystem(Check):
    """A pod can be given a node whose operating system cannot run it.

    The scheduler ignores `spec.os` and knows nothing of images, so only a node rule or a taint
    keeps a Linux pod off a Windows node. It is an error if a pod lands on a node that its `os`
    rules out. One warning names all the workloads whose rules let them use nodes of both systems. A
    workload that is found running on Windows, and states no `os`, is left alone.

    The fix adds `kubernetes.io/os` to the node selector. Tainting the Windows nodes protects every
    workload at once, but for those that tolerate all taints.

    ```yaml
    os: {name: linux}   # needs nodeSelector: {kubernetes.io/os: linux}
    ```
    """

    id = "wrong-operating-system"
    topic = Topic.NODE_RULES
    depth = CAUSE

    def check(self, context: CheckContext) -> Iterator[Finding]:
        reported = set()
        for each in unstarted_workloads(context, StartCause.OPERATING_SYSTEM):
            reported.add(each.workload.id)
            remark = f"The scheduler ignores os, and needs a node rule on {OPERATING_SYSTEM}."
            yield each.finding(self.id, remark, partial(_suggest, context, each.workload))
        if context.cluster.nodes_assumed or not _running(context, "windows").any():
            return
        for workload in context.workloads:
            if workload.document and workload.id not in reported:
                yield from self._warning(context, workload)

    def gain(self, finding: Finding, before: CheckContext, after: CheckContext) -> str:
        return "its pods get only nodes that can run them"

    def _warning(self, context: CheckContext, workload: Workload) -> Iterator[Finding]:
        pod = context.sample(workload)
        bound = workload.kind == "Pod" and context.cluster.found.pods_of(workload.id)
        if pod is None or pod.shape.spec.node_name or bound or _has_rule(pod):
            return
        reach, system = context.reach(pod), _system_of(pod)
        other = "windows" if system == "linux" else "linux"
        wrong = reach & _running(context, other)
        if not (wrong.any() and (reach & ~wrong).any()):
            return
        names = [name for name, bad in zip(context.nodes.names, wrong, strict=True) if bad]
        if not pod.shape.spec.os and _runs_on(context, workload, set(names)):
            return
        yield Finding(
            self.id,
            Severity.WARNING,
            workload.id,
            f"No node rule or taint keeps its pods off {listed(names, most=2)}, which "
            f"{'run' if names[1:] else 'runs'} {other.capitalize()}; a {system.capitalize()} pod "
            "never starts there.",
            anchor(workload, _NODE_SELECTOR, ("spec", "os")),
            suggest=partial(self._suggest_for_all, context, workload),
            shared_cause=other,
            names_others=True,
        )

    def _suggest_for_all(self, context: CheckContext, workload: Workload) -> Suggestions:
        """The warning is given once, so its first fix mends every workload that draws it."""
        system = _system_of(context.sample(workload))
        exposed = [
            each
            for each in context.narrowed(None).workloads
            if each.document
            and any(self._warning(context, each))
            and _system_of(context.sample(each)) == system
        ]
        if 1 < len(exposed) <= _MOST_AT_ONCE:
            fixes = [fix for each in exposed for fix in _suggest(context, each) if fix]
            names = listed(each.title for each in exposed)
            title = f"Add {OPERATING_SYSTEM}={system} to the nodeSelector of {names}"
            changes = tuple(change for fix in fixes for change in fix.edit.changes)
            if len(fixes) == len(exposed):
                yield Suggestion(title, (Edit(title, changes),), family="selector")
        yield from (fix and replace(fix, family="selector") for fix in _suggest(context, workload))


def _running(context: CheckContext, system: str) -> Mask:
    topology = context.nodes.topology(OPERATING_SYSTEM)
    if system not in topology.values:
        return context.nodes.none
    running: Mask = topology.codes == topology.values.index(system)
    return running


def _has_rule(pod: Pod) -> bool:
    """A rule that allows both systems shows that the image is built for both."""
    terms = (each for term in pod.shape.node_terms for each in term.match_expressions)
    return any(each.key == OPERATING_SYSTEM for each in terms)


def _system_of(pod: Pod | None) -> str:
    stated = pod.shape.spec.os if pod else None
    return (stated.name if stated else "") or "linux"


def _runs_on(context: CheckContext, workload: Workload, nodes: set[str]) -> bool:
    found = context.cluster.found.pods_of(workload.id).values()
    return any(pod.node in nodes and pod.is_healthy for pod in found)


def _suggest(context: CheckContext, workload: Workload) -> Suggestions:
    system = _system_of(context.sample(workload))
    title = f"Add {OPERATING_SYSTEM}={system} to the nodeSelector"
    yield setting(context, workload, title, {(*_NODE_SELECTOR, OPERATING_SYSTEM): system})
