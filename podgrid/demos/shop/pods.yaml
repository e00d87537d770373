# What runs today.
apiVersion: v1
kind: List
items:
  - <<: &pod {apiVersion: v1, kind: Pod}
    metadata:
      name: redis-0
      namespace: shop
      labels: {app: redis}
    spec: &redis
      nodeName: app-a1
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: redis}
      containers:
        - name: redis
          image: shop/redis:1.0
          resources:
            requests: {cpu: 500m, memory: 4Gi}
  - <<: *pod
    metadata:
      name: redis-1
      namespace: shop
      labels: {app: redis}
    spec: {<<: *redis, nodeName: app-c1}
  - <<: *pod
    metadata:
      name: redis-2
      namespace: shop
      labels: {app: redis}
    spec: {<<: *redis, nodeName: app-c2}
  - <<: *pod
    metadata:
      name: storefront-6b7c9d5f84-2xk7p
      namespace: shop
      labels: {app: storefront, pod-template-hash: 6b7c9d5f84}
    spec: &storefront
      nodeName: app-a1
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: storefront}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: storefront
          image: shop/storefront:1.0
          resources:
            requests: {cpu: 500m, memory: 1Gi}
  - <<: *pod
    metadata:
      name: storefront-6b7c9d5f84-9hq4m
      namespace: shop
      labels: {app: storefront, pod-template-hash: 6b7c9d5f84}
    spec: {<<: *storefront, nodeName: app-a2}
  - <<: *pod
    metadata:
      name: storefront-6b7c9d5f84-c8tzv
      namespace: shop
      labels: {app: storefront, pod-template-hash: 6b7c9d5f84}
    spec: {<<: *storefront, nodeName: app-b1}
  - <<: *pod
    metadata:
      name: storefront-6b7c9d5f84-lw5rn
      namespace: shop
      labels: {app: storefront, pod-template-hash: 6b7c9d5f84}
    spec: {<<: *storefront, nodeName: app-b2}
  - <<: *pod
    metadata:
      name: storefront-6b7c9d5f84-r6jbd
      namespace: shop
      labels: {app: storefront, pod-template-hash: 6b7c9d5f84}
    spec: {<<: *storefront, nodeName: app-c1}
  - <<: *pod
    metadata:
      name: storefront-6b7c9d5f84-vn2gs
      namespace: shop
      labels: {app: storefront, pod-template-hash: 6b7c9d5f84}
    spec: {<<: *storefront, nodeName: app-c2}
  - <<: *pod
    metadata:
      name: checkout-58d4f7b6c9-4mfz8
      namespace: shop
      labels: {app: checkout, pod-template-hash: 58d4f7b6c9}
    spec: &checkout
      nodeName: app-b1
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: checkot}
      containers:
        - name: checkout
          image: shop/checkout:1.0
          resources:
            requests: {cpu: 750m, memory: 1Gi}
  - <<: *pod
    metadata:
      name: checkout-58d4f7b6c9-h7xcq
      namespace: shop
      labels: {app: checkout, pod-template-hash: 58d4f7b6c9}
    spec: {<<: *checkout, nodeName: app-b1}
  - <<: *pod
    metadata:
      name: checkout-58d4f7b6c9-tp9wk
      namespace: shop
      labels: {app: checkout, pod-template-hash: 58d4f7b6c9}
    spec: {<<: *checkout, nodeName: app-c1}
  - <<: *pod
    metadata:
      name: search-7f9c6d8b55-gd5vl
      namespace: shop
      labels: {app: search, pod-template-hash: 7f9c6d8b55}
    spec: &search
      nodeName: app-a2
      containers:
        - name: search
          image: shop/search:1.0
          resources:
            requests: {cpu: "1", memory: 4Gi}
  - <<: *pod
    metadata:
      name: search-7f9c6d8b55-z8rbn
      namespace: shop
      labels: {app: search, pod-template-hash: 7f9c6d8b55}
    spec: {<<: *search, nodeName: app-b2}
  - <<: *pod
    metadata:
      name: ingress-c4b8f6d97-5wnjt
      namespace: platform
      labels: {app: ingress, pod-template-hash: c4b8f6d97}
    spec: &ingress
      nodeName: app-a2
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
  - <<: *pod
    metadata:
      name: ingress-c4b8f6d97-k2qsx
      namespace: platform
      labels: {app: ingress, pod-template-hash: c4b8f6d97}
    spec: {<<: *ingress, nodeName: app-b2}
  - <<: *pod
    metadata:
      name: ingress-c4b8f6d97-p7mhc
      namespace: platform
      labels: {app: ingress, pod-template-hash: c4b8f6d97}
    spec: {<<: *ingress, nodeName: app-c2}
  - <<: *pod
    metadata: {name: log-agent-tpldj, namespace: platform, labels: {app: log-agent}}
    spec: &log-agent
      nodeName: app-a1
      tolerations:
        - {operator: Exists}
      containers:
        - name: log-agent
          image: platform/log-agent:1.0
          resources:
            requests: {cpu: 100m, memory: 128Mi}
  - <<: *pod
    metadata: {name: log-agent-vwvss, namespace: platform, labels: {app: log-agent}}
    spec: {<<: *log-agent, nodeName: app-a2}
  - <<: *pod
    metadata: {name: log-agent-clhfb, namespace: platform, labels: {app: log-agent}}
    spec: {<<: *log-agent, nodeName: app-b1}
  - <<: *pod
    metadata: {name: log-agent-wwgxb, namespace: platform, labels: {app: log-agent}}
    spec: {<<: *log-agent, nodeName: app-b2}
  - <<: *pod
    metadata: {name: log-agent-kszn9, namespace: platform, labels: {app: log-agent}}
    spec: {<<: *log-agent, nodeName: app-c1}
  - <<: *pod
    metadata: {name: log-agent-vqgv9, namespace: platform, labels: {app: log-agent}}
    spec: {<<: *log-agent, nodeName: app-c2}
  - <<: *pod
    metadata: {name: log-agent-lrbsh, namespace: platform, labels: {app: log-agent}}
    spec: {<<: *log-agent, nodeName: data-a1}
  - <<: *pod
    metadata: {name: log-agent-rz9xv, namespace: platform, labels: {app: log-agent}}
    spec: {<<: *log-agent, nodeName: data-b1}
  - <<: *pod
    metadata: {name: log-agent-967px, namespace: platform, labels: {app: log-agent}}
    spec: {<<: *log-agent, nodeName: data-c1}
  - <<: *pod
    metadata: {name: postgres-0, namespace: shop, labels: {app: postgres}}
    spec: &postgres
      nodeName: data-c1
      nodeSelector: {pool: data}
      tolerations:
        - {key: dedicated, value: data, effect: NoSchedule}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: topology.kubernetes.io/zone
              labelSelector:
                matchLabels: {app: postgres}
      containers:
        - name: postgres
          image: shop/postgres:1.0
          resources:
            requests: {cpu: "4", memory: 32Gi}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: data-postgres-0}}
  - <<: *pod
    metadata: {name: postgres-1, namespace: shop, labels: {app: postgres}}
    spec:
      <<: *postgres
      nodeName: data-b1
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: data-postgres-1}}
  - <<: *pod
    metadata: {name: postgres-2, namespace: shop, labels: {app: postgres}}
    spec:
      <<: *postgres
      nodeName: data-a1
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: data-postgres-2}}
