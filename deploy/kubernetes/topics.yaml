apiVersion: batch/v1
kind: Job
metadata:
  name: recoup-topics
  labels: {app.kubernetes.io/component: setup}
spec:
  backoffLimit: 3
  ttlSecondsAfterFinished: 600 # a Job cannot be changed, so it makes way for the next apply
  template:
    metadata:
      labels: {app.kubernetes.io/name: recoup-topics}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false # they would add variables that start with RECOUP_
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: topics
          image: recoup
          args: [topics, apply]
          envFrom:
            - configMapRef: {name: recoup}
          env:
            - {name: RECOUP_SASL_USERNAME, value: recoup-topics}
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
          secret: {secretName: recoup-topics, defaultMode: 0440}
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
