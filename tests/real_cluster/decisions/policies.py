"""Random priority classes, budgets, limit ranges, runtime classes and quotas."""

from tests.real_cluster.decisions.dice import given, manifest
from tests.real_cluster.decisions.nodes import GPU
from tests.real_cluster.decisions.rules import random_selector, random_toleration

PRIORITIES = {"idle": -10, "low": 10, "middle": 500, "patient": 700, "high": 1000}
PRIORITIES |= dict.fromkeys(("top", "nominee"), 10**9)


def priority_classes(dice, preempting):
    """Without `preempting`, every pod gets one priority, so none is ever evicted."""
    default = dice.pick(None, None, "low", "middle")
    return [
        manifest(
            "scheduling.k8s.io/v1",
            "PriorityClass",
            name,
            value=value if preempting else 0,
            globalDefault=name == default or None,
            preemptionPolicy="Never" if name in ("patient", "nominee") else None,
        )
        for name, value in PRIORITIES.items()
    ]


def budget(dice, name, namespace, pod_names):
    disrupted = dict.fromkeys(dice.some(pod_names, least=0, most=4), "2026-01-01T00:00:00Z")
    return manifest(
        "policy/v1",
        "PodDisruptionBudget",
        name,
        namespace,
        spec=given(maxUnavailable=1, selector=dice.maybe(0.95, random_selector(dice, None))),
        status=given(
            disruptionsAllowed=dice.pick(0, 0, 1, 2), disruptedPods=dice.maybe(0.2, disrupted)
        ),
    )


def limit_range(dice, namespace):
    def amounts(share, cpu, memory):
        names = dice.some(("cpu", "memory"))
        return dice.maybe(share, {name: cpu if name == "cpu" else memory for name in names})

    container = given(
        type="Container",
        min=amounts(0.2, "10m", "16Mi"),
        defaultRequest=amounts(0.6, dice.pick("100m", "250m"), dice.pick("128Mi", "300M")),
        default=amounts(0.6, dice.pick("500m", "1500m"), dice.pick("600Mi", "2Gi")),
        max=amounts(0.3, "2", "4Gi"),
        maxLimitRequestRatio=amounts(0.12, "10", "8"),
    )
    pod = given(
        type="Pod",
        min=amounts(0.3, "100m", "64Mi"),
        max=amounts(0.4, "3", "5Gi"),
        maxLimitRequestRatio=amounts(0.15, "4", "2500m"),
    )
    limits = [container, pod] if dice.chance(0.3) else [container]
    return manifest("v1", "LimitRange", "limits", namespace, spec={"limits": limits})


def runtime_class(dice, name):
    overhead = {"cpu": dice.pick("250m", "1"), "memory": dice.pick("120Mi", "1Gi")}
    scheduling = given(
        nodeSelector=dice.maybe(0.6, {"pool": dice.pick("general", "data")}),
        tolerations=dice.maybe(0.6, [random_toleration(dice)]),
    )
    fixed = {name: overhead[name] for name in dice.some(("cpu", "memory"))}
    return manifest(
        "node.k8s.io/v1",
        "RuntimeClass",
        name,
        handler="sandbox",
        overhead=dice.maybe(0.8, {"podFixed": fixed}),
        scheduling=dice.maybe(0.5, scheduling),
    )


def quota(dice, name, namespace):
    counts = {"pods": dice.pick("3", "6", "12")}
    compute = {
        dice.pick("cpu", "requests.cpu"): dice.pick("2", "4500m", "10"),
        dice.pick("memory", "requests.memory"): dice.pick("3Gi", "8Gi", "20G"),
        "limits.cpu": dice.pick("6", "12"),
        "limits.memory": "12Gi",
    }
    unscoped = {"count/pods": "8", f"requests.{GPU}": "1", "requests.ephemeral-storage": "2Gi"}
    scope = dice.pick(
        *[None] * 6,
        "BestEffort",
        "NotBestEffort",
        "Terminating",
        "NotTerminating",
        "CrossNamespacePodAffinity",
        "PriorityClass",
        "PriorityClass",
    )
    possible = counts | ({} if scope == "BestEffort" else compute) | ({} if scope else unscoped)
    spec = {"hard": {key: possible[key] for key in dice.some(list(possible), most=3)}}
    if scope == "PriorityClass":
        operator = dice.pick("In", "NotIn", "Exists", "DoesNotExist")
        values = dice.some(list(PRIORITIES), most=3) if operator in ("In", "NotIn") else None
        expression = given(scopeName=scope, operator=operator, values=values)
        spec["scopeSelector"] = {"matchExpressions": [expression]}
    elif scope:
        spec["scopes"] = [scope]
    return manifest("v1", "ResourceQuota", name, namespace, spec=spec)
