"""Replays recorded decisions of kube-scheduler on podgrid's engine."""

from msgspec.structs import replace

from podgrid.engine.admission.quota import QuotaLedger
from podgrid.engine.cluster.build import build_cluster
from podgrid.engine.cluster.options import Options
from podgrid.engine.cluster.world import Event, Happening
from podgrid.engine.model.document import Generated
from podgrid.engine.model.inventory import Inventory
from podgrid.engine.model.pod import PodState
from podgrid.engine.scheduler.cycle import GATED, Scheduler
from podgrid.engine.sources.kinds import BUILT_IN
from podgrid.engine.sources.manifests import documents_from


def disagreements(case):
    """One line for each way in which the engine differs from the record."""
    options = Options(assume={"kubernetes": case.get("version", "1.34.3")})
    # A real server held these objects and no others.
    inventory = Inventory(listed_kinds=frozenset(kind.name for kind in BUILT_IN))
    objects = case["objects"] + [step["pod"] for step in case["steps"]]
    documents = documents_from(objects, Generated(case["name"]), "default")
    cluster = build_cluster(inventory.overlaid(documents), options)
    refused = {each.document.key: each.message for each in cluster.refusals}

    world = cluster.found.fork()
    submitted = documents[len(case["objects"]) :]
    pods = [world.pending.get(f"{each.key.namespace}/{each.key.name}") for each in submitted]
    for pod in filter(None, pods):
        world.apply(Event(Happening.DELETED, pod))

    found = [
        f"{key} is refused: {refused[key]}" for key in refused.keys() - {d.key for d in submitted}
    ]
    scheduler, start = Scheduler(cluster.catalog), 0
    for step, document, pod in zip(case["steps"], submitted, pods, strict=True):
        refusal = refused.get(document.key) or _quota_objection(pod, world)
        differences = {"refused": (bool(refusal), bool(step.get("refused")))}
        if not refusal and not step.get("refused"):
            world.apply(Event(Happening.CREATED, pod))
            attempt = scheduler.attempt(pod, world.state, start=start)
            attempt = scheduler.diagnose(
                pod, world.state, attempt, lambda budget: budget.recorded_allowance or 0
            )
            start = attempt.next_start
            differences = _compare(step, attempt, world.state.nodes)
            placed = replace(pod, node=step.get("node"), state=PodState.PLACED)
            world.apply(
                Event(Happening.PLACED, placed) if placed.node else Event(Happening.DELETED, pod)
            )
        found += [
            f"{document.key} {field}: podgrid {ours!r}, recorded {theirs!r}"
            for field, (ours, theirs) in differences.items()
            if ours != theirs
        ]
    return [f"{case['name']}: {line}" for line in found]


def _quota_objection(pod, world):
    neighbours = [other for other in world.pods() if other.namespace == pod.namespace]
    return QuotaLedger(world.state.catalog.quotas.get(pod.namespace, ()), neighbours).objection(pod)


def _compare(step, attempt, nodes):
    if step.get("gated"):
        return {"message": (attempt.message, GATED)}
    names = [nodes[position].name for position in attempt.found]
    scores = {
        name: {plugin: int(each[index]) for plugin, each in attempt.scores.items()}
        for index, name in enumerate(names if attempt.scores else [])
    }
    choices = [(each.node, sorted(pod.key for pod in each.victims)) for each in attempt.preemptions]
    recorded = (step["nominated"], sorted(step["victims"])) if step.get("nominated") else None
    tied = [nodes[position].name for position in attempt.tied]
    return {
        "feasible": (sorted(names), sorted(step["feasible"])),
        "scores": (scores, step["scores"]),
        "node": (step["node"] if step["node"] in tied else tied or None, step["node"]),
        "full_message": (attempt.message, step.get("full_message")),
        "preemption": (recorded if recorded in choices else choices or None, recorded),
    }
