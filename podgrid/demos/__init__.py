"""Built-in examples. Each is a folder of manifests beside this file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Demo:
    name: str
    question: str
    # What is wrong, and which key to try.
    hint: str
    files: tuple[str, ...]
    # The workload to open on.
    focus: str
    clusters: Mapping[str, str] = field(default_factory=dict)

    def text(self, file: str) -> str:
        return (Path(__file__).parent / self.name / file).read_text(encoding="utf-8")


_ALL = (
    Demo(
        "shop",
        "A production cluster with the usual mistakes",
        "Two of redis's three pods share a zone. Press a, then enter, to spread them.",
        ("nodes.yaml", "shop.yaml", "platform.yaml", "pods.yaml", "volumes.yaml"),
        "redis",
    ),
    Demo(
        "kafka-rack",
        "Why do my Kafka brokers share zones and nodes?",
        "The brokers' anti-affinity selects no pod. Press f, then enter, for the fix.",
        ("nodes.yaml", "kafka.yaml"),
        "events/kafka",
    ),
    Demo(
        "postgres-term-shape",
        "Why is topologyKey required, when I did set it?",
        "A required term is written like a preferred one, so no pod is made. Press f, then enter.",
        ("nodes.yaml", "postgres.yaml"),
        "",
    ),
    Demo(
        "zone-anti-affinity",
        "Why does my host rule do nothing?",
        "The rule's topology key is on no node. Press f, then enter, for the fix.",
        ("nodes.yaml", "app.yaml"),
        "",
    ),
    Demo(
        "lucky-spread",
        "Will my replicas always land in three zones?",
        "Only luck spreads ledger over the zones. Press 3 for the odds, n to roll again.",
        ("nodes.yaml", "ledger.yaml"),
        "ledger",
    ),
    Demo(
        "min-domains",
        "Why do three replicas use two of my three zones?",
        "The spread cannot see a zone that has no node. Press f, then enter, for minDomains.",
        ("cluster.yaml", "replicas.yaml"),
        "",
    ),
    Demo(
        "preferred-region",
        "Why does Admiralty ignore my preferred region?",
        "The proxy pod picks the cluster, and lacks the preference. Press f, then enter.",
        ("source.yaml", "storefront.yaml"),
        "storefront",
        {"eu": "eu.yaml", "us": "us.yaml"},
    ),
)
DEMOS = {demo.name: demo for demo in _ALL}
DEFAULT_DEMO = _ALL[0].name
