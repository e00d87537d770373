apiVersion: v1
kind: Node
metadata:
  name: app-a1
  labels:
    kubernetes.io/hostname: app-a1
    kubernetes.io/os: linux
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1a
    pool: app
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "58"}
  nodeInfo: {kubeletVersion: v1.34.3}
---
apiVersion: v1
kind: Node
metadata:
  name: app-a2
  labels:
    kubernetes.io/hostname: app-a2
    kubernetes.io/os: linux
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1a
    pool: app
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "58"}
  nodeInfo: {kubeletVersion: v1.34.3}
---
apiVersion: v1
kind: Node
metadata:
  name: data-a1
  labels:
    kubernetes.io/hostname: data-a1
    kubernetes.io/os: linux
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1a
    pool: data
spec:
  taints: [{key: dedicated, value: data, effect: NoSchedule}]
status:
  allocatable: {cpu: "8", memory: 64Gi, pods: "58"}
  nodeInfo: {kubeletVersion: v1.34.3}
---
apiVersion: v1
kind: Node
metadata:
  name: app-b1
  labels:
    kubernetes.io/hostname: app-b1
    kubernetes.io/os: linux
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1b
    pool: app
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "58"}
  nodeInfo: {kubeletVersion: v1.34.3}
---
apiVersion: v1
kind: Node
metadata:
  name: app-b2
  labels:
    kubernetes.io/hostname: app-b2
    kubernetes.io/os: linux
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1b
    pool: app
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "58"}
  nodeInfo: {kubeletVersion: v1.34.3}
---
apiVersion: v1
kind: Node
metadata:
  name: data-b1
  labels:
    kubernetes.io/hostname: data-b1
    kubernetes.io/os: linux
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1b
    pool: data
spec:
  taints: [{key: dedicated, value: data, effect: NoSchedule}]
status:
  allocatable: {cpu: "8", memory: 64Gi, pods: "58"}
  nodeInfo: {kubeletVersion: v1.34.3}
---
apiVersion: v1
kind: Node
metadata:
  name: app-c1
  labels:
    kubernetes.io/hostname: app-c1
    kubernetes.io/os: linux
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1c
    pool: app
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "58"}
  nodeInfo: {kubeletVersion: v1.34.3}
---
apiVersion: v1
kind: Node
metadata:
  name: app-c2
  labels:
    kubernetes.io/hostname: app-c2
    kubernetes.io/os: linux
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1c
    pool: app
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "58"}
  nodeInfo: {kubeletVersion: v1.34.3}
---
apiVersion: v1
kind: Node
metadata:
  name: data-c1
  labels:
    kubernetes.io/hostname: data-c1
    kubernetes.io/os: linux
    topology.kubernetes.io/region: eu-west-1
    topology.kubernetes.io/zone: eu-west-1c
    pool: data
spec:
  taints: [{key: dedicated, value: data, effect: NoSchedule}]
status:
  allocatable: {cpu: "8", memory: 64Gi, pods: "58"}
  nodeInfo: {kubeletVersion: v1.34.3}
