apiVersion: apps/v1
kind: Deployment
metadata:
  name: postern
spec:
  replicas: 3
  minReadySeconds: 5
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: postern
  template:
    metadata:
      labels:
        app.kubernetes.io/name: postern
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The 10 seconds of preStop, the 30 in which Postern exits, and some to spare.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: postern
      containers:
        - name: postern
          image: postern
          env:
            - name: POSTERN_METRICS_LISTEN
              value: 0.0.0.0:9464
            # Children's temporary folders. /var/tmp is read-only here.
            - name: TMPDIR
              value: /tmp
            # Named, so that a pod without them does not start with a database and a key of its own.
            - name: POSTERN_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: postern, key: POSTERN_DATABASE_URL }
            - name: POSTERN_MASTER_KEY
              valueFrom:
                secretKeyRef: { name: postern, key: POSTERN_MASTER_KEY }
          envFrom:
            - secretRef:
                name: postern
          ports:
            - name: http
              containerPort: 8080
            - name: metrics
              containerPort: 9464
          # The probes use the listener that clients cannot fill. Only readiness asks the database,
          # so an outage there restarts nothing.
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            # Five minutes, for a migration.
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Postern stops listening on SIGTERM, so the ingress has to drop the pod first.
            preStop:
              sleep:
                seconds: 10
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { cpu: "2", memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: settings, mountPath: /etc/postern, readOnly: true }
            - { name: data, mountPath: /var/lib/postern }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: settings
          configMap:
            name: postern
        # Holds only a downloaded embedding model.
        - name: data
          emptyDir:
            sizeLimit: 2Gi
        - name: tmp
          emptyDir:
            sizeLimit: 1Gi
