"""What the user says about a cluster that its objects do not."""

from collections.abc import Mapping

from msgspec import Struct

from podgrid_engine.model.document import ObjectKey
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.platform import Provider
from podgrid_engine.model.shape import PodShape
from podgrid_engine.model.version import parse_version

# What the user may state, with its choices. The others are versions.
ASSUMABLE: Mapping[str, tuple[str, ...]] = {
    "kubernetes": (),
    "strimzi": (),
    "provider": tuple(Provider),
    "scoring": ("LeastAllocated", "MostAllocated"),
}


def assumable_value(key: str, text: str) -> str:
    """The value as podgrid spells it. A ValueError says what is expected."""
    if not (choices := ASSUMABLE[key]):
        if not parse_version(text):
            raise ValueError("expected a version such as 1.33")
        return text
    for choice in choices:
        if choice.lower() == text.lower():
            return str(choice)
    raise ValueError(f"expected one of {', '.join(choices)}")


class Options(Struct, frozen=True):
    # Groups of nodes, each as `--nodes` takes it.
    nodes: tuple[str, ...] = ()
    # What the input does not state, such as {"kubernetes": "1.33"}.
    assume: Mapping[str, str] = {}
    seed: int = 0
    # Place changed workloads anew instead of rolling them out.
    from_scratch: bool = False
    # None: the autoscalers that the input describes. True: also those that node labels suggest.
    autoscale: bool | None = None
    # Other clusters, by the name of their Admiralty Target.
    clusters: Mapping[str, Inventory] = {}
    # If given, invented nodes suit these pods, each so many times, and not the input's own. Two
    # revisions can then be compared on the same nodes.
    demand: tuple[tuple[PodShape, int], ...] = ()
    # The node ids that each KafkaNodePool had before a what-if, which no manifest records.
    node_ids: Mapping[ObjectKey, frozenset[int]] = {}
