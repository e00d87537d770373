import re
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from podgrid.engine.findings.constraints import Constraint, constraints_of
from podgrid.engine.findings.elected import Elected, elected_in
from podgrid.engine.findings.finding import PENDING, Finding, Severity, Suggestions
from podgrid.engine.findings.rule import MISTAKE, FindingRule
from podgrid.engine.findings.scene import Scene
from podgrid.engine.findings.suggesting import setting
from podgrid.engine.model.pod import Pod
from podgrid.engine.model.selectors import Selector
from podgrid.engine.rehearsal.clusters.election import ANNOTATIONS, KEPT_LABELS, renamed
from podgrid.engine.rehearsal.clusters.presence import election_of
from podgrid.engine.text import listed


class SelectorBrokenByRenaming(FindingRule):
    """A rule selects pods by a label that Admiralty renames.

    In a target cluster, a pod's label `app` becomes `multicluster.admiralty.io/app`. Selectors in
    affinity and spread rules stay as they were written, so they no longer find those pods.
    """

    id = "selector-broken-by-renaming"
    depth = MISTAKE

    def check(self, scene: Scene) -> Iterator[Finding]:
        for elected in elected_in(scene):
            if not elected.election.from_spec:
                for constraint in constraints_of(scene, elected.workload):
                    yield from self._check(elected, constraint)

    def _check(self, elected: Elected, constraint: Constraint) -> Iterator[Finding]:
        scene, selector = elected.scene, constraint.selector
        if selector is None:
            return
        for pod in {each.workload: each for each in scene.selected(constraint.selection)}.values():
            election = election_of(pod, scene.cluster.catalog)
            labels = election.delegate_labels(pod.labels) if election else pod.labels
            if selector.matches(labels):
                continue
            asked = (each.key for each in selector.requirements)
            keys = [key for key in dict.fromkeys(asked) if key in pod.labels and key not in labels]
            whose = scene.cluster.workloads[pod.workload].title
            blocks = constraint.required and constraint.attracts
            yield Finding(
                self.id,
                Severity.ERROR,
                elected.workload.id,
                f"The {constraint.title} misses the pods of {whose}: it selects {selector}, but "
                f"Admiralty renames {listed(keys)} to {listed(map(renamed, keys))}.",
                constraint.location("labelSelector"),
                subject=constraint.subject,
                explains=(PENDING,) if blocks else constraint.crowding,
                suggest=partial(_suggest, constraint, selector, keys, pod),
            )
            return


def _suggest(
    constraint: Constraint, selector: Selector, keys: Sequence[str], pod: Pod
) -> Suggestions:
    scene = constraint.scene
    wanted = (replace(r, key=renamed(r.key)) if r.key in keys else r for r in selector.requirements)
    yield constraint.selecting(Selector(tuple(wanted)))
    kept = f"^({'|'.join(map(re.escape, keys))})="
    pattern = "|".join(filter(None, [pod.annotations.get(KEPT_LABELS), kept]))
    yield setting(
        scene,
        scene.cluster.workloads[pod.workload],
        f"Keep {listed(keys)} with {KEPT_LABELS}",
        {(*ANNOTATIONS, KEPT_LABELS): pattern},
        price="it needs Admiralty 0.17, and the target's own selectors then match these pods too",
    )
