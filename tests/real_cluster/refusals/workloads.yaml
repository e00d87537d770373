# Valid on every supported release. Each mutation starts from one of these.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {app: web}
  annotations: {example.com/owner: shop team}
spec:
  replicas: 3
  minReadySeconds: 5
  progressDeadlineSeconds: 100
  revisionHistoryLimit: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
  selector:
    matchLabels: {app: web}
    matchExpressions: [{key: tier, operator: In, values: [front, edge]}]
  template:
    metadata:
      labels: {app: web, tier: front, release: r1}
      annotations: {note: "1"}
    spec:
      priorityClassName: high
      schedulerName: default-scheduler
      nodeSelector: {kubernetes.io/os: linux, ingress: "true"}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: topology.kubernetes.io/zone, operator: In, values: [a, b]}
                  - {key: cores, operator: Gt, values: ["4"]}
                  - {key: spot, operator: DoesNotExist}
              - matchFields: [{key: metadata.name, operator: NotIn, values: [n1]}]
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 10
              preference:
                matchExpressions: [{key: disk, operator: In, values: [ssd]}]
                matchFields: [{key: metadata.name, operator: In, values: [n2]}]
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {app: web}}
              matchLabelKeys: [release]
              mismatchLabelKeys: [tier]
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          minDomains: 3
          nodeAffinityPolicy: Honor
          nodeTaintsPolicy: Ignore
          labelSelector: {matchLabels: {app: web}}
          matchLabelKeys: [release]
      containers:
        - name: web
          image: web:1
          resources:
            requests: {cpu: 250m, memory: 64Mi}
            limits: {cpu: 1, memory: 128Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: placed
  labels: {app: cache, release: r1, tenant: t1}
spec:
  schedulingGates: [{name: example.com/quota}, {name: later}]
  tolerations:
    - {key: dedicated, operator: Equal, value: cache, effect: NoSchedule}
    - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
    - {operator: Exists}
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: topology.kubernetes.io/zone
          namespaces: [shop]
          namespaceSelector: {matchLabels: {team: shop}}
          labelSelector:
            matchExpressions: [{key: app, operator: In, values: [web]}]
          matchLabelKeys: [tenant]
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {app: cache}
              matchExpressions: [{key: canary, operator: Exists}]
            matchLabelKeys: [release]
            mismatchLabelKeys: [tenant]
  topologySpreadConstraints:
    - maxSkew: 2
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchExpressions: [{key: app, operator: NotIn, values: [web]}]
      matchLabelKeys: [release, tenant]
    - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule}
  containers: [{name: cache, image: "cache:1"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: busy
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: busy, uid: u1, controller: true}]
spec:
  nodeName: n1
  hostname: busy
  subdomain: peers
  serviceAccountName: runner
  restartPolicy: OnFailure
  activeDeadlineSeconds: 600
  terminationGracePeriodSeconds: 30
  dnsPolicy: ClusterFirst
  readinessGates: [{conditionType: example.com/ready}]
  securityContext: {runAsUser: 1000, fsGroup: 2000, seccompProfile: {type: RuntimeDefault}}
  initContainers:
    - {name: prepare, image: "tools:1", command: [prepare], ports: [{containerPort: 80, hostPort: 8080}]}
    - name: proxy
      image: proxy:1
      restartPolicy: Always
      startupProbe: {tcpSocket: {port: 15000}, failureThreshold: 30}
  containers:
    - name: main
      image: main:1
      imagePullPolicy: IfNotPresent
      args: [--port, "80"]
      ports:
        - {name: http, containerPort: 80, hostPort: 8080, protocol: TCP}
        - {name: dns, containerPort: 53, hostPort: 8080, protocol: UDP}
      env:
        - {name: MODE, value: "1"}
        - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: TOKEN, valueFrom: {secretKeyRef: {name: tokens, key: main}}}
      envFrom: [{prefix: APP_, configMapRef: {name: settings}}]
      resources:
        requests: {cpu: 0.5, ephemeral-storage: 1Gi, example.com/gpu: 1}
        limits: {memory: 1Gi, example.com/gpu: 1, hugepages-2Mi: 4Mi}
      volumeMounts:
        - {name: data, mountPath: /data, subPath: main}
        - {name: settings, mountPath: /etc/app, readOnly: true, mountPropagation: None}
      livenessProbe: {httpGet: {path: /health, port: http, scheme: HTTP}, successThreshold: 1}
      readinessProbe: {exec: {command: [ready]}, periodSeconds: 5}
      lifecycle: {preStop: {exec: {command: [drain]}}}
      securityContext: {privileged: false, allowPrivilegeEscalation: false}
  volumes:
    - {name: data, persistentVolumeClaim: {claimName: data}}
    - {name: settings, configMap: {name: settings, defaultMode: 420, items: [{key: a, path: a.conf}]}}
    - {name: tokens, secret: {secretName: tokens}}
    - {name: scratch, emptyDir: {sizeLimit: 1Gi}}
    - {name: logs, hostPath: {path: /var/log, type: Directory}}
    - name: cache
      ephemeral:
        volumeClaimTemplate:
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 3
  serviceName: db
  podManagementPolicy: Parallel
  ordinals: {start: 1}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1, maxUnavailable: 1}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Retain}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      restartPolicy: Always
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}
      containers:
        - {name: db, image: "db:1", volumeMounts: [{name: data, mountPath: /data}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        storageClassName: fast
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 10%, maxSurge: 0}}
  selector: {matchExpressions: [{key: app, operator: Exists}]}
  template:
    metadata: {labels: {app: agent}}
    spec:
      hostNetwork: true
      tolerations: [{key: gpu, value: present}, {operator: Exists, effect: PreferNoSchedule}]
      containers:
        - {name: agent, image: "agent:1", ports: [{containerPort: 9100, hostPort: 9100}]}
        - {name: metrics, image: "metrics:1", ports: [{containerPort: 9101}, {containerPort: 80}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {generateName: worker-}
spec:
  replicas: 2
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      runtimeClassName: sandbox
      preemptionPolicy: PreemptLowerPriority
      overhead: {cpu: 100m}
      containers: [{name: worker, image: "worker:1"}]
---
apiVersion: v1
kind: ReplicationController
metadata: {name: legacy}
spec:
  replicas: 1
  selector: {app: legacy}
  template:
    metadata: {labels: {app: legacy}}
    spec:
      containers: [{name: legacy, image: "legacy:1"}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: crunch}
spec:
  parallelism: 2
  completions: 4
  completionMode: Indexed
  backoffLimit: 3
  backoffLimitPerIndex: 1
  maxFailedIndexes: 2
  activeDeadlineSeconds: 100
  ttlSecondsAfterFinished: 60
  podReplacementPolicy: Failed
  suspend: false
  template:
    metadata: {labels: {job-name: crunch}}
    spec:
      restartPolicy: Never
      containers: [{name: crunch, image: "crunch:1"}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: manual}
spec:
  manualSelector: true
  selector: {matchLabels: {run: manual}}
  template:
    metadata: {labels: {run: manual}}
    spec:
      restartPolicy: OnFailure
      containers: [{name: manual, image: "manual:1"}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: 0 3 * * *
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 60
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      parallelism: 1
      completions: 2
      completionMode: NonIndexed
      template:
        spec:
          restartPolicy: OnFailure
          nodeSelector: {pool: batch}
          containers: [{name: nightly, image: "nightly:1"}]
---
# Releases before 1.32 refuse this one as it stands, and before 1.34 they drop its `resources`.
apiVersion: apps/v1
kind: Deployment
metadata: {name: pooled}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: pooled}}
  template:
    metadata: {labels: {app: pooled}}
    spec:
      resources:
        requests: {cpu: 1}
        limits: {cpu: 2, memory: 1Gi}
      initContainers:
        - {name: side, image: "side:1", restartPolicy: Always, resources: {requests: {cpu: 250m}}}
        - {name: first, image: "first:1", resources: {limits: {cpu: 500m, memory: 512Mi}}}
      containers:
        - {name: a, image: "a:1", resources: {requests: {cpu: 500m, memory: 512Mi}}}
        - {name: b, image: "b:1", resources: {limits: {cpu: 250m, memory: 256Mi}}}
