# One persistent Redis. To use another, remove this file and set REDIS_URL in the secret instead of gateway.yaml.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: lanekeeper-redis
spec:
  serviceName: lanekeeper-redis
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: lanekeeper-redis }
  template:
    metadata:
      labels: { app.kubernetes.io/name: lanekeeper-redis }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: redis
          image: redis:7.4-bookworm
          args:
            - redis-server
            - --appendonly
            - "yes"
            - --maxmemory
            - 1gb
            - --maxmemory-policy
            - noeviction
            - --requirepass
            - $(REDISCLI_AUTH)
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: { name: lanekeeper, key: REDIS_PASSWORD }
          ports:
            - { name: redis, containerPort: 6379 }
          readinessProbe:
            exec: { command: [redis-cli, -e, ping] }
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: { cpu: 250m, memory: 1Gi }
            # Rewriting the append-only file can double what it holds.
            limits: { memory: 2560Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 8Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: lanekeeper-redis
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: lanekeeper-redis }
  ports:
    - { name: redis, port: 6379 }
