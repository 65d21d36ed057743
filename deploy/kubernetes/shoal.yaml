# Three masters and three replicas. Set the two "image" lines to where you have
# pushed the image of deploy/docker/Dockerfile, then:
#
#   kubectl create secret generic shoal \
#     --from-literal=password=$(openssl rand -hex 16) \
#     --from-literal=cluster-secret=$(openssl rand -hex 32)
#   kubectl apply -f deploy/kubernetes/shoal.yaml
#
# To grow, raise --shards or --replicas at the end of this file, and the StatefulSet's
# replicas to shards * (1 + replicas). To shrink, lower the first, wait until the
# last pods have left the cluster and are no longer ready, and then lower the second.

# Gives each pod a lasting name, and resolves to them all. No node is ready before it has met the others.
apiVersion: v1
kind: Service
metadata:
  name: shoal-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: shoal}
  ports:
    - {name: client, port: 6379}
    - {name: bus, port: 16379}
    - {name: http, port: 9121}
---
# Any node that is ready. Cluster clients start at 6379, and 6380 is the whole cluster as one server.
apiVersion: v1
kind: Service
metadata:
  name: shoal
spec:
  selector: {app.kubernetes.io/name: shoal}
  # CLIENT TRACKING's REDIRECT needs both connections on one node.
  sessionAffinity: ClientIP
  ports:
    - {name: client, port: 6379}
    - {name: proxy, port: 6380}
    - {name: http, port: 9121}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shoal
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: shoal}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shoal
spec:
  serviceName: shoal-nodes
  replicas: 6
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: shoal}
  template:
    metadata:
      labels: {app.kubernetes.io/name: shoal}
    spec:
      # Their SHOAL_PORT=tcp://... would be read as the setting "port".
      enableServiceLinks: false
      automountServiceAccountToken: false
      # A stopping node hands over and saves.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      # Any two pods may share a shard, so keep them on different hosts where there are enough.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: shoal}
      containers:
        - name: shoal
          image: shoal
          imagePullPolicy: IfNotPresent
          args: [server]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - {name: SHOAL_CLUSTER_ENABLED, value: "yes"}
            - {name: SHOAL_PROXY_PORT, value: "6380"}
            - name: SHOAL_CLUSTER_ANNOUNCE_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            # The nodes find each other by this name when all have moved. Clients are
            # sent to the IP, since a DNS cache may hold the name's last address.
            - {name: SHOAL_CLUSTER_ANNOUNCE_HOSTNAME, value: "$(POD_NAME).shoal-nodes.$(POD_NAMESPACE).svc"}
            # Pods on one host count as one zone, so that no shard lies on one host alone.
            - name: SHOAL_AVAILABILITY_ZONE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: SHOAL_CLUSTER_SECRET
              valueFrom: {secretKeyRef: {name: shoal, key: cluster-secret}}
            - name: SHOAL_REQUIREPASS
              valueFrom: {secretKeyRef: {name: shoal, key: password}}
            # For "kubectl exec shoal-0 -- shoal cluster ...".
            - name: SHOALCLI_AUTH
              valueFrom: {secretKeyRef: {name: shoal, key: password}}
            # Keep these two in step with the resources below.
            - {name: SHOAL_MAXMEMORY, value: 1gb}
            - {name: SHOAL_IO_THREADS, value: "1"}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          ports:
            - {name: client, containerPort: 6379}
            - {name: proxy, containerPort: 6380}
            - {name: bus, containerPort: 16379}
            - {name: http, containerPort: 9121}
          livenessProbe: {httpGet: {path: /healthz, port: 9121}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: 9121}, timeoutSeconds: 5, periodSeconds: 2}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 8Gi}
---
# Keeps the pods with the lowest numbers in this shape. The cluster serves and fails over without it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shoal-apply
spec:
  # Two pods with different shapes would undo each other's work.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: shoal-apply}
  template:
    metadata:
      labels: {app.kubernetes.io/name: shoal-apply}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: apply
          image: shoal
          imagePullPolicy: IfNotPresent
          args: [cluster, apply, --watch, --shards, "3", --replicas, "1", "shoal-nodes:6379"]
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          env:
            - name: SHOALCLI_AUTH
              valueFrom: {secretKeyRef: {name: shoal, key: password}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
