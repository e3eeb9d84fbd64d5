apiVersion: apps/v1
kind: Deployment
metadata:
  name: lastcall
spec:
  replicas: 3
  strategy:
    rollingUpdate:
      # An old pod stops only when a new one is ready.
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app: lastcall
  template:
    metadata:
      labels:
        app: lastcall
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      # Above SHUTDOWN_TIMEOUT_MS and the watchdog's second, so SIGKILL is never needed.
      terminationGracePeriodSeconds: 20
      containers:
        - name: lastcall
          # Built on the Dockerfile's image, with your files in /srv/www.
          image: my-site:1
          args: [/srv/www]
          ports:
            - name: http
              containerPort: 3800
            # For the probes and /metrics. The Service leaves it out.
            - name: status
              containerPort: 9090
          env:
            - name: LISTEN_HOST
              value: "0.0.0.0"
            - name: PORT
              value: "3800"
            # With http://, it stays plain if you add a certificate.
            - name: STATUS_LISTEN
              value: "http://:9090"
            # Requests still arrive after SIGTERM. This outlasts two failed readiness probes,
            # and takes the place of a preStop sleep.
            - name: LASTCALL_DRAIN_DELAY_MS
              value: "6000"
            - name: LASTCALL_DEADLINE_MS
              value: "5000"
            # The two above, 2 s for closing resources, and 2 s to spare.
            - name: LASTCALL_SHUTDOWN_TIMEOUT_MS
              value: "15000"
            - name: LASTCALL_LOG_FORMAT
              value: "json"
          readinessProbe:
            httpGet:
              path: /readyz
              port: status
            periodSeconds: 2
            timeoutSeconds: 1
            failureThreshold: 2
          # Only a blocked loop fails this one.
          livenessProbe:
            httpGet:
              path: /livez
              port: status
            periodSeconds: 10
            timeoutSeconds: 2
            failureThreshold: 3
          resources:
            requests:
              cpu: 100m
              memory: 16Mi
            limits:
              # Room for MAX_BUFFERED_BYTES (64 MiB) and the sockets' own buffers.
              memory: 256Mi
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
---
apiVersion: v1
kind: Service
metadata:
  name: lastcall
spec:
  selector:
    app: lastcall
  ports:
    - name: http
      port: 80
      targetPort: http
---
# A node that is being emptied takes one pod away at a time.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lastcall
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: lastcall
