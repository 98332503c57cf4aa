apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: recoup

# With the Prometheus Operator, add podmonitor.yaml.
resources: [topics.yaml, worker.yaml, drafter.yaml, board.yaml]

images:
  - {name: recoup, newName: registry.example.com/recoup, newTag: 0.1.0}

# Its name carries a hash, so changing a setting restarts the pods.
configMapGenerator:
  - name: recoup
    options:
      labels: {app.kubernetes.io/component: setup}
    literals:
      - RECOUP_BROKER=kafka.example.com:9093
      - RECOUP_SECURITY_PROTOCOL=SASL_SSL
      - RECOUP_SASL_MECHANISM=SCRAM-SHA-512
      - RECOUP_SASL_PASSWORD_FILE=/etc/recoup/secrets/kafka-password
      - RECOUP_TLS_CA_FILE=/etc/recoup/secrets/kafka-ca.pem
