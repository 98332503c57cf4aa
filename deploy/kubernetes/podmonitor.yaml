apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: recoup
spec:
  jobLabel: app.kubernetes.io/name # gives the job names that the alerts and the dashboard use
  selector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [recoup-worker, recoup-drafter]}
  podMetricsEndpoints:
    - {port: http, interval: 15s}
