# Build the image with the Dockerfile beside this file, and put your registry's name for it below.
apiVersion: v1
kind: Namespace
metadata:
  name: heaptop
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: heaptop
  namespace: heaptop
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: heaptop
  template:
    metadata:
      labels:
        app.kubernetes.io/name: heaptop
    spec:
      hostPID: true # heaptop traces the processes of its own PID namespace
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      tolerations:
        - operator: Exists
      containers:
        - name: heaptop
          image: registry.example.com/heaptop:0.3.0
          args: [serve, --web.listen-address, ":9479"]
          ports:
            - name: metrics
              containerPort: 9479
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            initialDelaySeconds: 10
          resources:
            # No CPU limit: a throttled heaptop is late to disarm its probes.
            requests:
              cpu: 50m
              memory: 96Mi
            limits:
              memory: 512Mi
          securityContext:
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SYS_NICE]
            # The runtime's default profile only lets a container read its own kind of process.
            appArmorProfile:
              type: Unconfined
