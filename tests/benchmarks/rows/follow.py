"""Taking in a watch's burst of ten restarted pods, through to the placement."""

from datetime import UTC, datetime
from random import Random

from msgspec.structs import replace

from podgrid_engine.cluster.build import build_cluster
from podgrid_engine.cluster.options import Options
from podgrid_engine.model.kinds import BUILT_IN
from podgrid_engine.multicluster.loading import update_cluster
from podgrid_engine.simulation.simulation import place
from tests.benchmarks.files import inventory_of

TARGET = "none"
_BURSTS = 20
_MOMENT = datetime(2025, 4, 1, tzinfo=UTC)


def run(size, meter):
    kinds = frozenset(kind.name for kind in BUILT_IN)
    inventory = replace(inventory_of(size), server_version="v1.34.3", listed_kinds=kinds)
    cluster, random = build_cluster(inventory, Options()), Random(0)
    place(cluster)
    pods = [each for key, each in inventory.documents.items() if key.kind == "Pod"]
    for _ in range(_BURSTS):
        burst = {pod.key: _restarted(pod) for pod in random.sample(pods, 10)}
        with meter.timing():
            cluster = update_cluster(cluster, cluster.inventory.changed(burst))
            place(cluster)
    assert any(pod.status.ready_since == _MOMENT.timestamp() for pod in cluster.found.pods())
    return f"{_BURSTS} bursts, {meter.cpu / _BURSTS * 1000:.0f} ms of CPU each"


def _restarted(pod):
    return replace(pod, content=replace(pod.content, ready_since=_MOMENT.timestamp()))
