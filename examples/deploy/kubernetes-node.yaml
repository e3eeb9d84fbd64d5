apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-app
spec:
  replicas: 3
  strategy:
    rollingUpdate:
      # An old pod stops only when a new one is ready.
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app: my-app
  template:
    metadata:
      labels:
        app: my-app
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      # Above SHUTDOWN_TIMEOUT_MS and the watchdog's second, so SIGKILL is never needed.
      terminationGracePeriodSeconds: 30
      containers:
        - name: my-app
          # Built with node.Dockerfile, so it starts `lastcall run -- node app.js`.
          image: my-app:1
          ports:
            - name: http
              containerPort: 3800
            # For the probes and /metrics. The Service leaves it out.
            - name: status
              containerPort: 9090
          # These are lastcall's. The application gets any that you add, and a PORT of its own.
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
            # The delay, 17 s for the longest request, and 2 s for the application to stop.
            - name: LASTCALL_SHUTDOWN_TIMEOUT_MS
              value: "25000"
            - name: LASTCALL_LOG_FORMAT
              value: "json"
          # On the http port, every path is the application's. This fails while the application does.
          readinessProbe:
            httpGet:
              path: /readyz
              port: status
            periodSeconds: 2
            timeoutSeconds: 1
            failureThreshold: 2
          # Only lastcall answers this one. It exits if the application ends or hangs.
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
              memory: 128Mi
            limits:
              # What your application needs, and 256Mi for lastcall under the heaviest load.
              memory: 512Mi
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
  name: my-app
spec:
  selector:
    app: my-app
  ports:
    - name: http
      port: 80
      targetPort: http
---
# A node that is being emptied takes one pod away at a time.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: my-app
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: my-app
