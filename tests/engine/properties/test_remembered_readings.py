"""What is worked out once for alike pod specs is what each of them would give by itself."""

from random import Random

from podgrid_engine.admission.validation import validate_object
from podgrid_engine.model.api import decode
from podgrid_engine.model.podspec import PodSpec
from podgrid_engine.model.requests import reservation
from podgrid_engine.model.version import NEWEST, OLDEST
from podgrid_engine.support import shortcuts


def random_spec(random):
    """There are few choices, so that many specs differ from an earlier one in a single field."""

    def some(**choices):
        picked = {name: random.choice([None, *values]) for name, values in choices.items()}
        return {name: value for name, value in picked.items() if value is not None}

    sizes = [{"requests": {"cpu": "1"}}, {"requests": {"memory": "1Gi"}, "limits": {"memory": 1}}]
    starting = {"name": "a", "image": "a", **some(resources=sizes[:1], restartPolicy=["Always"])}
    return {
        "containers": [{"name": "b", "image": "b", **some(resources=sizes)}],
        **some(
            initContainers=[[starting]],
            resources=[{"requests": {"cpu": "3"}}],
            overhead=[{"cpu": "10m"}],
            nodeName=["n1", "No Name"],
        ),
    }


def test_reservations_and_refusals_do_not_depend_on_earlier_specs():
    random, refused = Random(0), 0
    for _ in range(400):
        spec, version = random_spec(random), random.choice((OLDEST, NEWEST))
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec}
        quick = reservation(decode(spec, PodSpec), version), validate_object(pod, version)
        with shortcuts.disabled():
            slow = reservation(decode(spec, PodSpec), version), validate_object(pod, version)
        assert quick == slow
        refused += bool(slow[1])
    assert 40 < refused < 390
