apiVersion: apps/v1
kind: Deployment
metadata:
  name: recoup-drafter
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: recoup-drafter}
  template:
    metadata:
      labels: {app.kubernetes.io/name: recoup-drafter}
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
        - name: drafter
          image: recoup
          args: [drafter, --port, "9464"]
          envFrom:
            - configMapRef: {name: recoup}
          env:
            - {name: RECOUP_SASL_USERNAME, value: recoup-drafter}
            # - {name: RECOUP_MODEL_API_KEY_FILE, value: /etc/recoup/secrets/model-api-key}
          ports:
            - {name: http, containerPort: 9464}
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
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 512Mi}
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
          secret: {secretName: recoup-drafter, defaultMode: 0440}
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
