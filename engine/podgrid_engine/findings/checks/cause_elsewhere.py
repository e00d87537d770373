from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from podgrid_engine.explain.remedy import Admission
from podgrid_engine.findings.chains import links_of
from podgrid_engine.findings.chains.link import Link
from podgrid_engine.findings.check import MISTAKE, Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.pending import PendingWorkload, pending_workloads
from podgrid_engine.findings.finding import Finding, Suggestions
from podgrid_engine.findings.fixes.amending import amended
from podgrid_engine.whatif.proof import prove


class CauseElsewhere(Check):
    """A pod stays Pending because of another object, and a change to that object admits it.

    A node may lack a label or a device because a driver's DaemonSet does not run there. It may
    differ from the rest of its pool, or have a taint which says that it is not ready. A storage
    class may put the volumes out of reach. A workload that the pod must be near may be on the wrong
    node, or scaled to zero. The namespace or a RuntimeClass may add a node selector. The finding
    gives the chain, at the line of the object that is at fault, and only once placing again has
    shown that a change helps.

    The first fix changes that object, and leaves the pod's own rules alone.

    ```yaml
    kind: DaemonSet
    metadata: {name: disk-csi-node}   # with no toleration, so tainted nodes get no volumes
    ```
    """

    id = "cause-elsewhere"
    topic = Topic.PENDING_PODS
    # The pod's own manifest may seem to have a mistake, such as a label that no node has.
    depth = MISTAKE + 5

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for stuck in pending_workloads(context):
            if link := next(filter(partial(_holds, stuck), links_of(stuck)), None):
                finding = stuck.finding(self.id, link.chain, (), partial(_suggest, stuck, link))
                at = link.location
                # Every workload that one field holds up has the same fault.
                shared = (at.document.key, at.path, *_titles(link)) if at else None
                location = at or finding.location
                yield replace(finding, location=location, shared_cause=shared, names_others=True)


def _titles(link: Link) -> list[str]:
    return [each.title for each in link.suggestions if each]


def _holds(stuck: PendingWorkload, link: Link) -> bool:
    aim = Admission(stuck.context.session, stuck.pod)
    return any(prove(each, aim, amended) for each in filter(None, link.suggestions))


def _suggest(stuck: PendingWorkload, link: Link) -> Suggestions:
    yield from link.suggestions
    yield from (each.relaxed() for each in stuck.constraints)
