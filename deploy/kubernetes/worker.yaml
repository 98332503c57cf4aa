# A StatefulSet, so that each worker has a data folder of its own and a restart need not rebuild it.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: recoup-worker
spec:
  replicas: 2 # at most RECOUP_PARTITIONS
  serviceName: recoup-worker
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: recoup-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: recoup-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would add variables that start with RECOUP_
      terminationGracePeriodSeconds: 30 # a worker stops within 15 s of SIGTERM
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: recoup
          args: [worker]
          envFrom:
            - configMapRef: {name: recoup}
          env:
            - {name: RECOUP_SASL_USERNAME, value: recoup-worker}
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
          # Five minutes: a restart does not mend a broker, and RecoupCommitsStalled should fire first.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 10
          resources:
            requests: {cpu: 500m, memory: 512Mi}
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
          secret: {secretName: recoup-worker, defaultMode: 0440}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: recoup-worker
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a worker that is recovering must still be scraped
  selector: {app.kubernetes.io/name: recoup-worker}
  ports:
    - {name: http, port: 9464, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: recoup-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: recoup-worker}
