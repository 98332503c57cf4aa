# Add this file to compose.yaml for a model that needs a key.
services:
  worker: &keyed
    environment:
      RECOUP_MODEL_API_KEY_FILE: /run/secrets/model_api_key
    secrets: [model_api_key]
  drafter: *keyed

secrets:
  model_api_key:
    file: ${SECRETS_DIR:?run deploy/make-secrets.sh first}/model_api_key
