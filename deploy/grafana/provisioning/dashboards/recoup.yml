apiVersion: 1
providers:
  - name: recoup
    type: file
    options: {path: /etc/grafana/dashboards}
