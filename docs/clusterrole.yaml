# All that podgrid needs to read a cluster. Grant it with:
#   kubectl create clusterrolebinding podgrid --clusterrole=podgrid --user=NAME
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podgrid
rules:
  - apiGroups: [""]
    resources:
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - replicationcontrollers
      - resourcequotas
      - services
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]

  # Operators. Leave out those that you do not run, and add the kinds of your own mappings.
  - apiGroups: [kafka.strimzi.io]
    resources: [kafkaconnects, kafkanodepools, kafkas]
    verbs: [list]
  - apiGroups: [core.strimzi.io]
    resources: [strimzipodsets]
    verbs: [list]
  - apiGroups: [kubegres.reactive-tech.io]
    resources: [kubegres]
    verbs: [list]
  - apiGroups: [postgresql.cnpg.io]
    resources: [clusters]
    verbs: [list]
  - apiGroups: [monitoring.coreos.com]
    resources: [alertmanagers, prometheuses]
    verbs: [list]
  - apiGroups: [elasticsearch.k8s.elastic.co]
    resources: [elasticsearches]
    verbs: [list]
  - apiGroups: [rabbitmq.com]
    resources: [rabbitmqclusters]
    verbs: [list]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list]
  - apiGroups: [multicluster.admiralty.io]
    resources: [clustertargets, targets]
    verbs: [list]
