"""The fields of each custom resource that placement reads.

Any other field may hold a password, be it text or a number, so none is kept.
"""

import json
from typing import Any

from podgrid_engine.cluster.platform import embedded_configuration
from podgrid_engine.model.platform import AKS_SCHEDULER, OPENSHIFT_SCHEDULER
from podgrid_engine.model.template_parts import (
    pick,
    whole,
    without_login,
)
from podgrid_engine.sources.snapshots.kept_fields import (
    Fields,
    as_in_pod,
    kept_annotations,
    kept_metadata,
    kept_template,
    visible_template,
)
from podgrid_engine.support.errors import InputError


def _presence(value: Any) -> str:
    return "(set)" if value else ""


def _scheduler_configuration(text: Any) -> str | None:
    """Without its comments, and without the extenders and connections that may hold a key."""
    try:
        body = embedded_configuration(text)
    except InputError:
        return "(unreadable)"
    kept = pick(body, whole("apiVersion kind percentageOfNodesToScore profiles"))
    return json.dumps(kept) if kept else None


_SCHEDULING = whole(
    "affinity nodeSelector tolerations topologySpreadConstraints priorityClassName schedulerName"
)
_CONTAINER: Fields = {"resources": True, "image": without_login}
_VOLUMES = {"volumes": as_in_pod("volumes")}
_CLAIM: Fields = {"metadata": kept_metadata, "spec": True}

_STRIMZI_DISK = {
    **whole("type id size sizeLimit class selector"),
    "overrides": whole("broker class"),
}
_STRIMZI_COMPONENT: Fields = {
    **_CONTAINER,
    **whole("replicas version"),
    "rack": whole("type topologyKey"),
    "storage": {**_STRIMZI_DISK, "volumes": _STRIMZI_DISK},
    "template": {
        "pod": {
            **_SCHEDULING,
            **_VOLUMES,
            "metadata": kept_metadata,
            "templatedVolumes": {"name": True, "persistentVolumeClaim": whole("claimName")},
        },
        "podDisruptionBudget": whole("maxUnavailable"),
        "deployment": whole("deploymentStrategy"),
    },
}
_STRIMZI_STATUS = whole("operatorLastSuccessfulVersion nodeIds")

_POSTGRES_DISK = whole("size storageClass pvcTemplate")
_MONITORING: Fields = {
    **_SCHEDULING,
    **_CONTAINER,
    **_VOLUMES,
    **whole("replicas shards version serviceName podManagementPolicy hostNetwork"),
    **whole("listenLocal updateStrategy"),
    "shardingStrategy": {"mode": True, "topology": whole("values")},
    **{name: as_in_pod(name) for name in ("containers", "initContainers")},
    "podMetadata": kept_metadata,
    "thanos": whole("resources"),
    "storage": {
        "emptyDir": True,
        "ephemeral": {"volumeClaimTemplate": _CLAIM},
        "volumeClaimTemplate": _CLAIM,
    },
}
_ELASTIC_ROLES = (
    "roles master data ingest ml voting_only transform remote_cluster_client"
    " data_content data_hot data_warm data_cold data_frozen"
)
_ROLLOUT_STRATEGY: Fields = {
    **whole("maxSurge maxUnavailable antiAffinity"),
    **whole("dynamicStableScale minPodsPerReplicaSet replicaProgressThreshold previewReplicaCount"),
    **{f"{each}Metadata": kept_metadata for each in ("active", "preview", "stable", "canary")},
    "steps": whole("setWeight setCanaryScale"),
    "trafficRouting": whole("maxTrafficWeight"),
}
_SIDECARS = {"sidecars": as_in_pod("containers")}
_PERCONA_PART: Fields = {
    **_SCHEDULING,
    **_CONTAINER,
    **_SIDECARS,
    **whole("enabled size clusterType labels runtimeClassName"),
    "annotations": kept_annotations,
    "affinity": whole("antiAffinityTopologyKey advanced"),
    "podDisruptionBudget": whole("minAvailable maxUnavailable"),
    "volumeSpec": whole("persistentVolumeClaim"),
}
_PERCONA_CLUSTER: Fields = {
    "pause": True,
    "image": without_login,
    **dict.fromkeys(("pmm", "backup", "logcollector"), whole("enabled resources")),
}
_MONGO_SET: Fields = {
    **_PERCONA_PART,
    "name": True,
    **dict.fromkeys(("arbiter", "nonvoting", "hidden"), _PERCONA_PART),
}
_PERCONA_POSTGRES_PART: Fields = {
    **_SCHEDULING,
    **_SIDECARS,
    **whole("name replicas minAvailable resources dataVolumeClaimSpec walVolumeClaimSpec"),
    "metadata": kept_metadata,
}
_NODE_CLASS: Fields = {
    "spec": {
        **whole("amiFamily instanceStorePolicy"),
        "amiSelectorTerms": whole("alias"),
        "kubelet": whole("maxPods podsPerCore kubeReserved systemReserved evictionHard"),
        "blockDeviceMappings": {**whole("deviceName rootVolume"), "ebs": whole("volumeSize")},
        "networkInterfaces": whole("networkCardIndex deviceIndex interfaceType"),
        "cpuOptions": whole("nestedVirtualization"),
        "ephemeralStorage": whole("size"),
        # It matters only that these are there.
        "connectionTracking": {},
        "capacityReservationSelectorTerms": {},
    },
    "status": {"subnets": whole("zone zoneID"), "amis": whole("requirements")},
}
_TARGET: Fields = {
    "spec": {**whole("self excludedLabelsRegexp"), "kubeconfigSecret": whole("name")}
}

# By group and kind. Of a kind that is not here, only the metadata is kept.
CUSTOM_FIELDS: dict[tuple[str, str], Fields] = {
    OPENSHIFT_SCHEDULER: {"spec": whole("profile defaultNodeSelector")},
    AKS_SCHEDULER: {"spec": {"rawConfig": _scheduler_configuration}},
    ("kafka.strimzi.io", "Kafka"): {
        "spec": {
            "kafka": {**_STRIMZI_COMPONENT, "listeners": whole("name port type")},
            "entityOperator": {
                **_STRIMZI_COMPONENT,
                **dict.fromkeys(("topicOperator", "userOperator"), _CONTAINER),
            },
            **dict.fromkeys(("zookeeper", "cruiseControl", "kafkaExporter"), _STRIMZI_COMPONENT),
        },
        "status": _STRIMZI_STATUS,
    },
    ("kafka.strimzi.io", "KafkaNodePool"): {
        "spec": {**_STRIMZI_COMPONENT, "roles": True},
        "status": _STRIMZI_STATUS,
    },
    ("kafka.strimzi.io", "KafkaConnect"): {"spec": _STRIMZI_COMPONENT, "status": _STRIMZI_STATUS},
    ("kafka.strimzi.io", "KafkaMirrorMaker2"): {
        "spec": _STRIMZI_COMPONENT,
        "status": _STRIMZI_STATUS,
    },
    ("core.strimzi.io", "StrimziPodSet"): {"spec": whole("selector")},
    ("kubegres.reactive-tech.io", "Kubegres"): {
        "spec": {
            **_CONTAINER,
            **whole("replicas customConfig"),
            "scheduler": _SCHEDULING,
            "failover": whole("isDisabled promotePod"),
            "database": whole("size storageClassName"),
            "env": whole("name"),
            "volume": {**_VOLUMES, "volumeClaimTemplates": {**_CLAIM, "name": True}},
        },
        "status": whole("lastCreatedInstanceIndex enforcedReplicas"),
    },
    ("postgresql.cnpg.io", "Cluster"): {
        "spec": {
            **_SCHEDULING,
            **whole("instances resources enablePDB primaryUpdateStrategy primaryUpdateMethod"),
            "ephemeralVolumeSource": {"volumeClaimTemplate": _CLAIM},
            **dict.fromkeys(("storage", "walStorage"), _POSTGRES_DISK),
            "imageName": without_login,
            "imageCatalogRef": whole("major"),
            "inheritedMetadata": kept_metadata,
            "tablespaces": {"name": True, "storage": _POSTGRES_DISK},
            "nodeMaintenanceWindow": whole("inProgress reusePVC"),
            "managed": {"services": whole("disabledDefaultServices")},
        },
        "status": whole("phase currentPrimary instanceNames latestGeneratedNode"),
    },
    ("postgresql.cnpg.io", "Pooler"): {
        "spec": {
            **whole("instances deploymentStrategy"),
            "cluster": whole("name"),
            "template": kept_template,
        }
    },
    ("monitoring.coreos.com", "ThanosRuler"): {"spec": _MONITORING},
    ("monitoring.coreos.com", "Prometheus"): {"spec": _MONITORING},
    ("monitoring.coreos.com", "Alertmanager"): {"spec": _MONITORING},
    ("elasticsearch.k8s.elastic.co", "Elasticsearch"): {
        "spec": {
            "version": True,
            "image": without_login,
            "http": {
                "tls": {
                    "selfSignedCertificate": whole("disabled"),
                    "certificate": whole("secretName"),
                }
            },
            # An empty mapping would switch the budget off, so its metadata leaves a trace.
            "podDisruptionBudget": {"metadata": kept_metadata, "spec": True},
            "updateStrategy": {"changeBudget": whole("maxUnavailable maxSurge")},
            "nodeSets": {
                **whole("name count resources zoneAwareness"),
                "config": {
                    "node": whole(_ELASTIC_ROLES),
                    **{f"node.{role}": True for role in _ELASTIC_ROLES.split()},
                },
                "podTemplate": kept_template,
                "volumeClaimTemplates": _CLAIM,
            },
        },
        "status": whole("health"),
    },
    ("rabbitmq.com", "RabbitmqCluster"): {
        "spec": {
            **_SCHEDULING,
            **_CONTAINER,
            "replicas": True,
            "persistence": whole("storage storageClassName"),
            "secretBackend": {
                "vault": {"defaultUserPath": _presence, "defaultUserUpdaterImage": without_login}
            },
            "override": {
                "statefulSet": {
                    "spec": {
                        **whole("replicas podManagementPolicy selector updateStrategy"),
                        "template": visible_template,
                        "volumeClaimTemplates": _CLAIM,
                    }
                }
            },
        },
    },
    ("argoproj.io", "Rollout"): {
        "spec": {
            **whole("replicas selector paused workloadRef"),
            "template": kept_template,
            "strategy": dict.fromkeys(("blueGreen", "canary"), _ROLLOUT_STRATEGY),
        },
        "status": {**whole("stableRS currentPodHash abort"), "blueGreen": whole("activeSelector")},
    },
    ("acid.zalan.do", "postgresql"): {
        "spec": {
            **_SIDECARS,
            **whole("teamId numberOfInstances resources podPriorityClassName schedulerName"),
            **whole("nodeAffinity tolerations topologySpreadConstraints"),
            **whole("enableConnectionPooler enableReplicaConnectionPooler"),
            "dockerImage": without_login,
            "podAnnotations": kept_annotations,
            "postgresql": whole("version"),
            "volume": whole("size storageClass"),
            "connectionPooler": {
                **whole("numberOfInstances resources"),
                "dockerImage": without_login,
            },
        }
    },
    ("kibana.k8s.elastic.co", "Kibana"): {
        "spec": {**_CONTAINER, **whole("count version"), "podTemplate": kept_template}
    },
    ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"): {
        "spec": {
            "replicas": True,
            "rolloutStrategy": {"rollingUpdateConfiguration": whole("maxUnavailable partition")},
            "leaderWorkerTemplate": {
                "size": True,
                **dict.fromkeys(("leaderTemplate", "workerTemplate"), kept_template),
                "volumeClaimTemplates": _CLAIM,
            },
        }
    },
    ("materialize.cloud", "Materialize"): {
        "spec": {
            **whole("balancerdReplicas consoleReplicas podLabels"),
            **{
                f"{each}ResourceRequirements": True
                for each in ("environmentd", "balancerd", "console")
            },
            "environmentdImageRef": without_login,
            "podAnnotations": kept_annotations,
        },
        "status": whole("resourceId activeGeneration"),
    },
    ("pgv2.percona.com", "PerconaPGCluster"): {
        "spec": {
            **_PERCONA_CLUSTER,
            "instances": _PERCONA_POSTGRES_PART,
            "proxy": {"pgBouncer": _PERCONA_POSTGRES_PART},
            "backups": {
                "enabled": True,
                "pgbackrest": {
                    "repoHost": _PERCONA_POSTGRES_PART,
                    "repos": {"name": True, "volume": whole("volumeClaimSpec")},
                },
            },
        }
    },
    ("ps.percona.com", "PerconaServerMySQL"): {
        "spec": {
            **_PERCONA_CLUSTER,
            **dict.fromkeys(("mysql", "orchestrator"), _PERCONA_PART),
            "proxy": dict.fromkeys(("haproxy", "router"), _PERCONA_PART),
            "unsafeFlags": whole("orchestrator"),
        }
    },
    ("psmdb.percona.com", "PerconaServerMongoDB"): {
        "spec": {
            **_PERCONA_CLUSTER,
            "replsets": _MONGO_SET,
            "sharding": {"enabled": True, "configsvrReplSet": _MONGO_SET, "mongos": _PERCONA_PART},
        }
    },
    ("pxc.percona.com", "PerconaXtraDBCluster"): {
        "spec": {**_PERCONA_CLUSTER, **dict.fromkeys(("pxc", "haproxy", "proxysql"), _PERCONA_PART)}
    },
    ("ray.io", "RayCluster"): {
        "spec": {
            **whole("suspend enableInTreeAutoscaling"),
            "autoscalerOptions": whole("resources"),
            "upgradeStrategy": whole("type"),
            "headGroupSpec": {"template": kept_template},
            "workerGroupSpecs": {
                **whole("groupName replicas minReplicas maxReplicas numOfHosts suspend"),
                "template": kept_template,
            },
        }
    },
    ("keda.sh", "ScaledObject"): {
        "spec": {
            **whole("minReplicaCount maxReplicaCount idleReplicaCount"),
            "scaleTargetRef": whole("apiVersion kind name"),
            "triggers": whole("type"),
            "advanced": {"horizontalPodAutoscalerConfig": whole("name")},
        },
    },
    ("karpenter.sh", "NodePool"): {
        "spec": {
            **whole("limits weight replicas disruption"),
            "template": {
                "metadata": kept_metadata,
                "spec": whole(
                    "requirements taints startupTaints nodeClassRef terminationGracePeriod"
                ),
            },
        },
    },
    ("karpenter.k8s.aws", "EC2NodeClass"): _NODE_CLASS,
    ("eks.amazonaws.com", "NodeClass"): _NODE_CLASS,
    ("multicluster.admiralty.io", "Target"): _TARGET,
    ("multicluster.admiralty.io", "ClusterTarget"): _TARGET,
}
