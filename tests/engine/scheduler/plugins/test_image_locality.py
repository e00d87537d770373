import pytest

from tests.support.scheduling import container, node, pod, predict, scores

IMAGES = [
    {"names": ["registry.example:5000/big:latest"], "sizeBytes": 1000 * 2**20},
    {"names": ["docker.io/library/nginx:latest"], "sizeBytes": 1000 * 2**20},
    {"names": ["tiny:1"], "sizeBytes": 20 * 2**20},
]


@pytest.mark.parametrize(
    ("images", "score"),
    [
        (["registry.example:5000/big"], 48),
        (["registry.example:5000/big", "other:1"], 24),
        (["registry.example:5000/big:2"], 0),
        (["nginx"], 0),
        (["tiny:1"], 0),
    ],
)
def test_an_image_counts_by_size_and_by_the_share_of_nodes_that_hold_it(images, score):
    incoming = pod(containers=[container(f"c{n}", image) for n, image in enumerate(images)])
    prediction = predict([node("n1", images=IMAGES), node("n2")], incoming)
    assert scores(prediction, "ImageLocality") == [score, 0]
