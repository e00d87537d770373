apiVersion: apps/v1
kind: Deployment
metadata: {name: ingress, namespace: platform}
spec:
  replicas: 3
  selector:
    matchLabels: {app: ingress}
  template:
    metadata:
      labels: {app: ingress}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: ingress}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: ingress
          image: platform/ingress:1.0
          resources:
            requests: {cpu: 250m, memory: 512Mi}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: log-agent, namespace: platform}
spec:
  selector:
    matchLabels: {app: log-agent}
  template:
    metadata:
      labels: {app: log-agent}
    spec:
      tolerations:
        - {operator: Exists}
      containers:
        - name: log-agent
          image: platform/log-agent:1.0
          resources:
            requests: {cpu: 100m, memory: 128Mi}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: gp3
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
