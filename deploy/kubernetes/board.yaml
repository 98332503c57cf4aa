# It answers only a sign-in proxy of your own that knows its secret. See docs/deploy.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: recoup-board
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: recoup-board}
  template:
    metadata:
      labels: {app.kubernetes.io/name: recoup-board}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would add variables that start with RECOUP_
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: board
          image: recoup
          args: [board, --host, 0.0.0.0, --port, "8400"]
          envFrom:
            - configMapRef: {name: recoup}
          env:
            - {name: RECOUP_SASL_USERNAME, value: recoup-board}
            - {name: RECOUP_BOARD_PROXY_SECRET_FILE, value: /etc/recoup/secrets/proxy-secret}
          ports:
            - {name: http, containerPort: 8400}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 10
          lifecycle:
            preStop: # keeps serving until the Service has dropped this pod
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /etc/recoup/secrets, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secrets
          secret: {secretName: recoup-board, defaultMode: 0440}
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: recoup-board
spec:
  selector: {app.kubernetes.io/name: recoup-board}
  ports:
    - {name: http, port: 8400, targetPort: http}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: recoup-board
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: recoup-board}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: recoup-proxy}
      ports:
        - {port: http}
