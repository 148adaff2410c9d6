apiVersion: v1
kind: ConfigMap
metadata:
  name: tactus-scheduler
data:
  # Add the topology as a second entry, and name it here: fabric: /etc/tactus/topology.conf
  # If it lists each host once, give nics and rails too.
  scheduler.yaml: |
    listen: tcp://0.0.0.0:7400
    http: 0.0.0.0:7401
    keys: /keys
    metrics-token: /keys/metrics.token
    mode: observe
---
apiVersion: v1
kind: Service
metadata:
  name: tactus-scheduler
spec:
  selector: {app.kubernetes.io/name: tactus-scheduler}
  ports:
    - {name: control, port: 7400}
    - {name: metrics, port: 7401}
---
# The token that shows jobs in the metrics travels unencrypted. Name your Prometheus's namespace here.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tactus-scheduler
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: tactus-scheduler}
  ingress:
    - ports: [{port: 7400}]
    - ports: [{port: 7401}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tactus-scheduler
spec:
  # Two behind one Service would split the agents, and jobs that are split run free.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: tactus-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tactus-scheduler}
    spec:
      automountServiceAccountToken: false
      # They would be named TACTUS_SCHEDULER_*, among our own variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scheduler
          image: tactus
          args: [scheduler, --config, /etc/tactus/scheduler.yaml]
          ports:
            - {name: control, containerPort: 7400}
            - {name: metrics, containerPort: 7401}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
          # No limit on the processor: a throttled scheduler lets every lease lapse.
          resources:
            requests: {cpu: "1", memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/tactus, readOnly: true}
            - {name: keys, mountPath: /keys, readOnly: true}
      volumes:
        - name: config
          configMap: {name: tactus-scheduler}
        - name: keys
          secret:
            secretName: tactus-scheduler
            defaultMode: 0440
            items:
              - {key: scheduler.key, path: scheduler.key}
              - {key: metrics.token, path: metrics.token}
              - {key: agent.pub, path: allowed/agent.pub}
              - {key: operator.pub, path: allowed/operator.pub}
