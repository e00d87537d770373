# Each of postgres's disks is in one zone.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data-postgres-0
  namespace: shop
  annotations: {pv.kubernetes.io/bind-completed: "yes"}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: gp3
  volumeName: postgres-0
  resources:
    requests: {storage: 200Gi}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: postgres-0}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: gp3
  capacity: {storage: 200Gi}
  claimRef: {namespace: shop, name: data-postgres-0}
  csi: {driver: ebs.csi.aws.com, volumeHandle: postgres-0}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: topology.kubernetes.io/zone, operator: In, values: [eu-west-1c]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data-postgres-1
  namespace: shop
  annotations: {pv.kubernetes.io/bind-completed: "yes"}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: gp3
  volumeName: postgres-1
  resources:
    requests: {storage: 200Gi}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: postgres-1}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: gp3
  capacity: {storage: 200Gi}
  claimRef: {namespace: shop, name: data-postgres-1}
  csi: {driver: ebs.csi.aws.com, volumeHandle: postgres-1}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: topology.kubernetes.io/zone, operator: In, values: [eu-west-1b]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data-postgres-2
  namespace: shop
  annotations: {pv.kubernetes.io/bind-completed: "yes"}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: gp3
  volumeName: postgres-2
  resources:
    requests: {storage: 200Gi}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: postgres-2}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: gp3
  capacity: {storage: 200Gi}
  claimRef: {namespace: shop, name: data-postgres-2}
  csi: {driver: ebs.csi.aws.com, volumeHandle: postgres-2}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: topology.kubernetes.io/zone, operator: In, values: [eu-west-1a]}
