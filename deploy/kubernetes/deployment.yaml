apiVersion: apps/v1
kind: Deployment
metadata:
  name: outbox-relay
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      # The longest timeout in relay.yaml (30 s), --statement-timeout (10 s), and time to sign off.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false # their variables could be taken for OUTBOX_* flags
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: outbox-relay}
      volumes:
        - name: config
          configMap: {name: outbox-relay}

      # Any number may migrate at once. Only this container gets the owner's password.
      initContainers:
        - name: migrate
          image: outbox-relay
          args: [migrate]
          envFrom:
            - secretRef: {name: outbox-relay-owner}
          volumeMounts:
            - {name: config, mountPath: /etc/outbox-relay, readOnly: true}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}

      containers:
        - name: relay
          image: outbox-relay
          args: [run, "--metrics-listen=:9464"]
          envFrom:
            - secretRef: {name: outbox-relay}
          ports:
            - {name: metrics, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /etc/outbox-relay, readOnly: true}
          # No CPU limit: a throttled replica misses heartbeats, and is taken for dead.
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
