"""Gives each Pod in the input its workload, making one up where there is none."""

from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from podgrid.engine.cluster.found_pods import PodObject, PodReader, is_finished, read_pod_object
from podgrid.engine.cluster.intake import Intake
from podgrid.engine.cluster.ownership import Absent, Ownership
from podgrid.engine.cluster.workloads import Expanded
from podgrid.engine.model.catalog import Catalog
from podgrid.engine.model.document import Document, ObjectKey
from podgrid.engine.model.paths import value_at
from podgrid.engine.model.pod import Pod
from podgrid.engine.model.selectors import Selector
from podgrid.engine.model.storage import ClaimUse
from podgrid.engine.model.workload import Member, Workload
from podgrid.engine.workloads.bare_pods import absent_owner, bare_pod
from podgrid.engine.workloads.controllers.roster import Roster
from podgrid.engine.workloads.pod_factory import owner_selector

_Found = tuple[Document, PodObject]


def read_pods(
    intake: Intake, documents: Mapping[ObjectKey, Document], expanded: Expanded, catalog: Catalog
) -> dict[str, list[Pod]]:
    """The unfinished pods, by workload id. Workloads that it makes up join `expanded`."""
    found = [each for each in intake.read("", "Pod", read_pod_object) if not is_finished(each[0])]
    ownership = Ownership(
        expanded.workloads.values(),
        documents,
        input_names_owners=any(written.metadata.owner for _, written in found),
    )
    by_owner: dict[Workload | Absent, list[_Found]] = defaultdict(list)
    for document, written in found:
        if owner := ownership.find(document.key, written.metadata):
            by_owner[owner].append((document, written))
        else:
            with intake.refusing(document):
                workload = bare_pod(document)
                if _is_remade(document) and document.baseline:
                    expanded.baselines[workload.id] = bare_pod(document.baseline)
                    written = read_pod_object(document.baseline)
                    document = document.baseline
                by_owner[workload].append((document, written))

    reader = PodReader(catalog)
    pods: dict[str, list[Pod]] = {}
    for owner, members in by_owner.items():
        if isinstance(owner, Absent):
            owner = absent_owner(*owner, [document for document, _ in members])
        roster = _roster(expanded.baselines.get(owner.id)) | _roster(owner)
        if read := _read_members(owner, roster, members, reader, intake):
            expanded.workloads.setdefault(owner.id, owner)
            pods.setdefault(owner.id, []).extend(read)
    return pods


def _roster(workload: Workload | None) -> dict[str, Member]:
    controller = workload and workload.controller
    return {m.name: m for m in controller.members} if isinstance(controller, Roster) else {}


def _is_remade(document: Document) -> bool:
    """Whether a Pod's new version is a change to the running one, not a later sighting of it."""
    baseline = document.baseline
    if baseline is None or not value_at(baseline.body, ("spec", "nodeName")):
        return False
    edited = (document.source, document.address) == (baseline.source, baseline.address)
    return edited or not value_at(document.body, ("spec", "nodeName"))


def _read_members(
    workload: Workload,
    roster: Mapping[str, Member],
    found: list[_Found],
    reader: PodReader,
    intake: Intake,
) -> list[Pod]:
    selectors: dict[str, Selector] = {}
    pods = []
    for ordinal, (document, written) in enumerate(found):
        with intake.refusing(document):
            pod = reader.read(document, written, workload.id)
            member = roster.get(pod.name) or Member(pod.name, ordinal)
            revision = pod.labels.get(workload.revision_label or "", "")
            if revision not in selectors:
                selectors[revision] = owner_selector(workload, revision)
            pods.append(
                replace(
                    pod,
                    ordinal=member.ordinal,
                    revision=revision,
                    owner_selector=member.owner_selector or selectors[revision],
                    claims=_with_templates(pod.claims, member.claims),
                )
            )
    return pods


def _with_templates(
    mounted: tuple[ClaimUse, ...], templated: tuple[ClaimUse, ...]
) -> tuple[ClaimUse, ...]:
    return tuple({use.name: use for use in mounted + templated}.values())
