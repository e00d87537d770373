"""Who runs the control plane, and what that means for new pods."""

from enum import StrEnum

from msgspec import Struct

GKE_PACKING_SCHEDULER = "gke.io/optimize-utilization-scheduler"
FARGATE_SCHEDULER = "fargate-scheduler"
OPENSHIFT_SCHEDULER = ("config.openshift.io", "Scheduler")
AKS_SCHEDULER = ("aks.azure.com", "SchedulerConfiguration")


class Provider(StrEnum):
    """The values are those of `--assume provider=`."""

    NONE = "none"
    EKS = "eks"
    GKE = "gke"
    AKS = "aks"
    OPENSHIFT = "openshift"


class Platform(Struct, frozen=True):
    provider: Provider = Provider.NONE
    # The default scheduler's scoring strategy, if the user has stated it.
    scoring: str | None = None
    # The scheduler that a webhook gives to pods that name none of their own.
    imposed_scheduler: str = ""
    autopilot: bool = False
    # Those in which some pod runs on Fargate. The profiles that choose the pods cannot be read.
    fargate_namespaces: frozenset[str] = frozenset()

    def unseen_nodes(self, namespace: str) -> str:
        """Who may start a node for a pod of the namespace, by rules that cannot be read."""
        if self.autopilot:
            return "GKE Autopilot"
        return "a Fargate profile" if namespace in self.fargate_namespaces else ""

    @property
    def tolerates_extended_resources(self) -> bool:
        """Whether the admission plugin ExtendedResourceToleration is on."""
        return self.provider in (Provider.EKS, Provider.GKE, Provider.AKS)

    @property
    def applies_namespace_rules(self) -> bool:
        """Whether the plugins PodNodeSelector and PodTolerationRestriction are known to be on."""
        return self.provider in (Provider.AKS, Provider.OPENSHIFT)
