# An app with a sidecar, for Kubernetes 1.30 or later. Put in your own two images, and first make the secret:
#   kubectl create secret generic weirgate --from-literal=store=redis://USER:PASSWORD@HOST
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 3
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      # A Service called weirgate would otherwise set variables of ours.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext: {fsGroup: 10001}
      containers:
        # It listens on 127.0.0.1:3000, so no caller can go round the rules.
        - name: app
          image: registry.example.com/orders:1.0
          env:
            - {name: http_proxy, value: "http://127.0.0.1:9902"}
          lifecycle:
            # Both containers are stopped at once, and the app must outlast the sidecar's drain.
            preStop:
              sleep: {seconds: 20}
        # Not an init container: one of those is stopped after the app, too late to tell callers.
        - name: weirgate
          image: registry.example.com/weirgate:0.1.0
          args: [sidecar]
          env:
            - name: WEIRGATE_STORE
              valueFrom:
                secretKeyRef: {name: weirgate, key: store}
            - name: WEIRGATE_ADVERTISE
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: WEIRGATE_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - {name: WEIRGATE_SERVICE, value: orders}
            - {name: WEIRGATE_LISTEN, value: "8080"}
            - {name: WEIRGATE_UPSTREAM, value: "3000"}
            - {name: WEIRGATE_ADMIN, value: "0.0.0.0:9901"}
            - {name: WEIRGATE_EGRESS, value: "9902"}
            - {name: WEIRGATE_LOG_FORMAT, value: json}
          ports:
            - {name: http, containerPort: 8080}
            - {name: admin, containerPort: 9901}
          readinessProbe:
            httpGet: {path: /ready, port: admin}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /live, port: admin}
          resources:
            requests: {cpu: 50m, memory: 32Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/weirgate}
      volumes:
        # The last good rules, for a restart while the store is away.
        - name: state
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: orders
spec:
  selector: {app: orders}
  ports:
    - {name: http, port: 80, targetPort: http}
