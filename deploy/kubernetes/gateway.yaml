apiVersion: apps/v1
kind: Deployment
metadata:
  name: lanekeeper
spec:
  replicas: 3
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: lanekeeper }
  template:
    metadata:
      labels: { app.kubernetes.io/name: lanekeeper }
    spec:
      # drain_delay, drain_timeout, and 30 seconds to store what is left. An idle pod exits after drain_delay.
      terminationGracePeriodSeconds: 645
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: lanekeeper }
      containers:
        - name: gateway
          image: lanekeeper
          ports:
            - { name: http, containerPort: 8080 }
          envFrom:
            - secretRef: { name: lanekeeper }
          env:
            - name: REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@lanekeeper-redis:6379
          # No probe depends on Redis, since a gateway serves without it.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            # Two failures fit within drain_delay.
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 2
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
            # A gateway that cannot answer a probe has nothing to drain.
            terminationGracePeriodSeconds: 30
          resources:
            requests: { cpu: "2", memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            # Not by subPath, which never sees a change.
            - { name: config, mountPath: /etc/lanekeeper, readOnly: true }
            - { name: data, mountPath: /var/lib/lanekeeper }
      volumes:
        - name: config
          configMap: { name: lanekeeper }
        - name: data
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: lanekeeper
spec:
  selector: { app.kubernetes.io/name: lanekeeper }
  ports:
    - { name: http, port: 8080, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lanekeeper
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: lanekeeper }
