"""Favours nodes that hold the pod's images already."""

from collections.abc import Sequence

import numpy as np

from podgrid_engine.model import releases
from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.storage import volume_images
from podgrid_engine.scheduler.nodes import Mask, NodeTable
from podgrid_engine.scheduler.plugin import Plugin, Shortcut
from podgrid_engine.scheduler.scoring import MAX_SCORE, Fixed
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support.memo import memo

_LEAST = 23 * 2**20
_MOST_PER_CONTAINER = 1000 * 2**20


class ImageLocality(Plugin):
    shortcuts = Shortcut.ALL

    def score(self, pod: Pod, state: ClusterState) -> Fixed:
        spec = pod.shape.spec
        images = tuple([container.image for container in spec.init_containers + spec.containers])
        counted = len(images)
        if spec.volumes and self.version in releases.IMAGE_VOLUMES_SCORE:
            images += volume_images(spec.volumes)
        if self.version in releases.IMAGE_VOLUMES_RAISE_THRESHOLD:
            counted = len(images)
        # Without the images that no node has, most workloads share one array.
        held = tuple(filter(state.nodes.columns.images().__contains__, map(_tagged, images)))
        return _scores(state.nodes, held, counted)


def _tagged(image: str) -> str:
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"


@memo(lasting=True)
def _scores(nodes: NodeTable, images: tuple[str, ...], counted: int) -> Fixed:
    """`counted` is the number of images by which the size for a full score is multiplied."""
    total = np.zeros(len(nodes), dtype=np.int64)
    for image in images:
        holders = nodes.columns.array(_holding, image).nonzero()[0]
        if len(holders):
            # An image that few nodes have is worth less, lest they attract every pod.
            size = nodes[holders.item(0)].images[image]
            total[holders] += int(size * (len(holders) / len(nodes)))
    most = _MOST_PER_CONTAINER * max(counted, 1)
    scores = MAX_SCORE * (np.clip(total, _LEAST, most) - _LEAST) // (most - _LEAST)
    return Fixed(scores, is_uniform=bool((scores == scores[:1]).all()))


def _holding(nodes: Sequence[Node], image: str) -> Mask:
    return np.fromiter([image in node.images for node in nodes], bool, len(nodes))
