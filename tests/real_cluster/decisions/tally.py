"""What a run covered: its decisions by outcome, by feature and by the scheduler's reasons."""

import json
import re
from collections import Counter

# A pod has a feature if its manifest holds this field anywhere.
POD_FEATURES = {
    "init containers": "initContainers",
    "sidecars": "restartPolicy",
    "runtime class": "runtimeClassName",
    "host ports": "hostPort",
    "host network": "hostNetwork",
    "tolerations": "tolerations",
    "node affinity": "nodeAffinity",
    "matchFields": "matchFields",
    "pod affinity": "podAffinity",
    "pod anti-affinity": "podAntiAffinity",
    "namespaceSelector": "namespaceSelector",
    "matchLabelKeys": "matchLabelKeys",
    "mismatchLabelKeys": "mismatchLabelKeys",
    "spread": "topologySpreadConstraints",
    "minDomains": "minDomains",
    "an owner": "ownerReferences",
    "volumes": "volumes",
    "priority class": "priorityClassName",
}
CLUSTER_KINDS = ("LimitRange", "ResourceQuota", "PodDisruptionBudget", "KubeSchedulerConfiguration")


def outcome(step):
    for field, name in (("refused", "refused"), ("gated", "never tried"), ("victims", "preempted")):
        if field in step:
            return name
    if not step["node"]:
        return "pending"
    return "placed by score" if step["scores"] else "placed on the only feasible node"


class Tally:
    def __init__(self):
        self.outcomes, self.features, self.reasons = Counter(), Counter(), Counter()
        self.left_out = Counter()

    def add(self, case):
        self.left_out.update(case["left_out"])
        kinds = Counter(obj["kind"] for obj in case["objects"])
        of_cluster = [f"cluster with a {kind}" for kind in CLUSTER_KINDS if kinds[kind]]
        of_cluster += ["cluster of over 100 nodes"] * (kinds["Node"] > 100)
        of_cluster += ["cluster read back from the server"] * case["dump"]
        for step in case["steps"]:
            self.outcomes[outcome(step)] += 1
            self.features.update([*of_cluster, *_features(step["pod"])])
            self.reasons.update(_reasons(step.get("full_message", "")))

    def __str__(self):
        sections = {"Outcomes": self.outcomes, "Features": self.features, "Reasons": self.reasons}
        sections["Left out"] = self.left_out
        return "\n\n".join(
            "\n".join([title, *(f"{count:7}  {name}" for name, count in counts.most_common())])
            for title, counts in sections.items()
        )


def _features(pod):
    text = json.dumps(pod)
    names = [name for name, field in POD_FEATURES.items() if f'"{field}":' in text]
    return names + ["pod-level resources"] * ("resources" in pod["spec"])


def _reasons(message):
    message = re.sub(r'0/\d+ nodes are available: |preemption: | "[^"]*"| \{[^}]*\}', "", message)
    return {re.sub(r"^\d+ ", "", part) for part in re.split(r", |\. |\.$", message) if part}
