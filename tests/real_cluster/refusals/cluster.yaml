# Valid on every supported release. Each mutation starts from one of these.
apiVersion: v1
kind: Node
metadata:
  name: n1
  labels: {topology.kubernetes.io/zone: a, spot: "false"}
spec:
  unschedulable: true
  taints:
    - {key: dedicated, value: db, effect: NoSchedule}
    - {key: dedicated, effect: NoExecute, timeAdded: "2025-01-31T12:00:00Z"}
status:
  capacity: {cpu: 4, memory: 16Gi, pods: 110, example.com/gpu: 2}
  allocatable: {cpu: 3900m, memory: 15Gi, pods: "110"}
  images: [{names: ["web:1"], sizeBytes: 5000000000}]
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {team: shop}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: ClusterIP
  sessionAffinity: None
  selector: {app: web}
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: dns, port: 53, targetPort: 5353, protocol: UDP}
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec: {clusterIP: None, selector: {app: db}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteOnce, ReadOnlyMany]
  storageClassName: fast
  volumeMode: Filesystem
  volumeName: disk
  selector: {matchLabels: {disk: ssd}}
  resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 10Gi}
  storageClassName: fast
  persistentVolumeReclaimPolicy: Retain
  local: {path: /mnt/disk}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n1]}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: cloud}
spec:
  accessModes: [ReadWriteOncePod]
  capacity: {storage: 10Gi}
  claimRef: {namespace: default, name: data}
  csi: {driver: disk.example.com, volumeHandle: vol-1}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast}
provisioner: disk.example.com
reclaimPolicy: Delete
volumeBindingMode: WaitForFirstConsumer
allowedTopologies:
  - matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [a, b]}]
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: n1}
spec:
  drivers:
    - {name: disk.example.com, nodeID: i-1, allocatable: {count: 8}, topologyKeys: [example.com/zone]}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disk.example.com}
spec: {attachRequired: true, storageCapacity: true, fsGroupPolicy: File, volumeLifecycleModes: [Persistent]}
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: fast-a}
storageClassName: fast
capacity: 100Gi
maximumVolumeSize: 50Gi
nodeTopology: {matchLabels: {example.com/zone: a}}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: cloud-n1}
spec: {attacher: disk.example.com, nodeName: n1, source: {persistentVolumeName: cloud}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: batch}
value: 1000
globalDefault: false
preemptionPolicy: Never
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: micro-vm}
handler: micro-vm
overhead: {podFixed: {cpu: 250m, memory: 120Mi}}
scheduling:
  nodeSelector: {runtime: micro-vm}
  tolerations: [{key: runtime, operator: Exists, effect: NoSchedule}]
---
apiVersion: v1
kind: LimitRange
metadata: {name: bounds}
spec:
  limits:
    - type: Container
      min: {cpu: 100m}
      defaultRequest: {cpu: 250m, memory: 64Mi, example.com/gpu: 1}
      default: {cpu: 500m, memory: 128Mi}
      max: {cpu: 2, example.com/gpu: 1}
      maxLimitRequestRatio: {cpu: 4}
    - {type: Pod, max: {memory: 4Gi}}
    - {type: PersistentVolumeClaim, min: {storage: 1Gi}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute}
spec:
  hard: {pods: 10, requests.cpu: 4, limits.memory: 8Gi, requests.example.com/gpu: 2}
  scopes: [NotTerminating, NotBestEffort]
  scopeSelector:
    matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  minAvailable: 50%
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app: web}}
