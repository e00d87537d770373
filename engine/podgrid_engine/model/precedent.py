"""A workload's pods as found, which show what becomes of its template on the way to a pod."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from msgspec import Struct

from podgrid_engine.model.labels import Labels
from podgrid_engine.model.paths import Json
from podgrid_engine.model.pod import Pod
from podgrid_engine.support.lazy import lazy

_AGE = attrgetter("status.created", "name")
# Controllers and the API server give each pod its own value of these.
_OWN_LABELS = (
    "pod-template-hash",
    "rollouts-pod-template-hash",
    "controller-revision-hash",
    "pod-template-generation",
    "statefulset.kubernetes.io/",
    "apps.kubernetes.io/",
    "batch.kubernetes.io/",
    "controller-uid",
    "job-name",
    "topology.kubernetes.io/",
)


class Precedent(Struct, frozen=True, eq=False, dict=True):
    """What a workload's running pods show about new ones. It is worked out only on demand."""

    # At least one.
    pods: Sequence[Pod]
    # By revision: the templates that pods are known to have come from.
    templates: Mapping[str, Json]
    # Taken for that of any other pod: the workload's, as first given.
    likely_template: Json

    @lazy
    def pod(self) -> Pod:
        """The newest, as it went through the webhooks of today."""
        return max(self.pods, key=_AGE)

    @property
    def is_certain(self) -> bool:
        return self.pod.revision in self.templates

    @property
    def template(self) -> Json:
        return self.templates.get(self.pod.revision, self.likely_template)

    @lazy
    def labels(self) -> Labels:
        """The added labels that the oldest pod has too, which rules out a leader's role."""
        oldest = min(self.pods, key=_AGE).labels
        return {
            key: value
            for key, value in self.pod.labels.items()
            if oldest.get(key) == value and not key.startswith(_OWN_LABELS)
        }
