from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from podgrid_engine.editing.requests import container_path, request_of
from podgrid_engine.findings.check import CAUSE, Check, Topic
from podgrid_engine.findings.context import CheckContext, written
from podgrid_engine.findings.evidence.pending import PendingWorkload, pending_workloads
from podgrid_engine.findings.finding import Finding, Suggestions
from podgrid_engine.findings.fixes.suggesting import setting
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.support.text import listed


class DevicesAddUp(Check):
    """Several containers of a pod each ask for a device, and no node has that many.

    Containers do not share a GPU or another extended resource, so the pod needs the sum. The
    finding appears only where a node could serve each of the containers alone.

    To fix it, ask for the device only in the container that uses it.

    ```yaml
    containers:   # on nodes with one GPU
      - {name: trainer, resources: {limits: {nvidia.com/gpu: 1}}}
      - {name: viewer, resources: {limits: {nvidia.com/gpu: 1}}}
    ```
    """

    id = "devices-add-up"
    topic = Topic.PENDING_PODS
    depth = CAUSE - 1

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for stuck in pending_workloads(context):
            for resource in stuck.pod.shape.requests:
                if "/" in resource and (finding := self._finding(stuck, resource)):
                    yield finding

    def _finding(self, stuck: PendingWorkload, resource: str) -> Finding | None:
        asking = [
            (each, container_path(("spec", "containers", index), each, stuck.workload))
            for index, each in enumerate(stuck.pod.shape.spec.containers)
            if request_of(each, resource)
        ]
        if len(asking) < 2:
            return None
        amounts = [request_of(each, resource) for each, _ in asking]
        most = max((node.allocatable.get(resource, 0) for node in stuck.context.nodes), default=0)
        if not max(amounts) <= most < sum(amounts):
            return None
        cause = (
            f"the containers {listed(each.name for each, _ in asking)} each ask for {resource} "
            f"of their own, {sum(amounts)} in all, and no node has more than {most}"
        )
        paths = {each.name: (*path, "resources") for each, path in asking if path}
        suggest = partial(_suggest, stuck, resource, paths)
        finding = stuck.finding(self.id, cause, next(reversed(paths.values()), ()), suggest)
        return replace(finding, subject=resource)


def _suggest(stuck: PendingWorkload, resource: str, paths: dict[str, FieldPath]) -> Suggestions:
    for user in paths:
        others = [name for name in paths if name != user]
        fields = (
            (*paths[name], part, resource) for name in others for part in ("limits", "requests")
        )
        change = {each: None for each in fields if written(stuck.workload, each)}
        title, price = f"Ask for {resource} only in {user}", f"{listed(others)} cannot use it"
        yield setting(stuck.context, stuck.workload, title, change, price=price)
