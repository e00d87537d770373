"""A pod has a node selector that its author never wrote, because its namespace adds one."""

from collections.abc import Iterator

from msgspec.structs import replace

from podgrid_engine.admission.additions import namespace_selector, selector_annotation
from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.findings.chains.link import Link, changing, near_misses
from podgrid_engine.findings.evidence.node_requirements import NODE_SELECTOR
from podgrid_engine.findings.evidence.pending import PendingWorkload
from podgrid_engine.findings.fixes.suggesting import drafted, setting
from podgrid_engine.model.document import ObjectKey
from podgrid_engine.model.paths import FieldPath, value_at
from podgrid_engine.model.platform import OPENSHIFT_SCHEDULER
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.workload import Location
from podgrid_engine.whatif.proof import Intent, Suggestion


def namespace_links(stuck: PendingWorkload) -> Iterator[Link]:
    context, workload, namespace = stuck.context, stuck.workload, stuck.workload.namespace
    own = value_at(workload.template, NODE_SELECTOR, {})
    added = {
        key: value
        for key, value in namespace_selector(namespace, context.cluster.catalog).items()
        if key not in own
    }
    if not added or not (found := _setting(context.cluster, namespace)):
        return
    location, name, scope = found
    selector = Selector.of(added)
    suitable = stuck.open_without(lambda failure: failure.path[:2] == NODE_SELECTOR)
    # A namespace whose nodes are merely full is doing what it is meant to.
    if not suitable.any() or (stuck.reach.any() and not workload.per_node):
        return
    chain = f"{name} adds {selector} to each pod, "
    suggestions: list[Suggestion | None] = []
    if workload.per_node:
        chain += "but the DaemonSet does not know that, and makes pods for the other nodes too"
        title = f"Give {workload.title} the nodeSelector {selector}"
        change = {(*NODE_SELECTOR, key): value for key, value in added.items()}
        same = setting(context, workload, title, change, price="it runs only on those nodes")
        suggestions.append(same and replace(same, intent=Intent.REPAIRS))
    else:
        chain += f"which rules out {context.nodes[stuck.closest(suitable)].name}"
    whole = namespace_selector(namespace, context.cluster.catalog)
    for labels in near_misses(stuck, whole):
        text = ",".join(f"{key}={value}" for key, value in labels.items())
        title = f"Set {name} to {text}"
        suggestions.insert(0, changing(title, location, text))
    title = f"Empty {name}"
    price = f"every pod of the {scope} may then use any node"
    suggestions.append(
        drafted(context, workload, title, lambda draft: draft.put(location, ""), price=price)
    )
    yield Link(chain, location, suggestions)


def _setting(cluster: Cluster, namespace: str) -> tuple[Location, str, str] | None:
    """Where the selector is written, what that is called, and what it applies to."""
    documents = cluster.inventory.documents
    if annotation := selector_annotation(namespace, cluster.catalog):
        document = documents.get(ObjectKey("", "Namespace", "", namespace))
        path: FieldPath = ("metadata", "annotations", annotation)
        name, scope = f"the node-selector annotation of namespace {namespace}", "namespace"
    else:
        document = documents.get(ObjectKey(*OPENSHIFT_SCHEDULER, "", "cluster"))
        path = ("spec", "defaultNodeSelector")
        name, scope = "the cluster's defaultNodeSelector", "cluster"
    return (Location(document, path), name, scope) if document else None
