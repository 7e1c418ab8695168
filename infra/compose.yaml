# Ray, MLflow, PostgreSQL and an S3 store on one machine. See docs/clusters.md.
# It does not start without its four secrets, and publishes ports on loopback only.
name: permmix

x-permmix: &permmix
  image: permmix:0.2.0
  pull_policy: never
  init: true

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?set S3_ACCESS_KEY}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set S3_SECRET_KEY}

x-s3-client: &s3-client
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

services:
  # Drivers run here, so it alone of Ray's nodes has the store's keys.
  head:
    <<: *permmix
    build:
      context: ..
      dockerfile: infra/Dockerfile
    command: [bash, -c, 'exec node.sh head "$$(hostname -i)" --num-cpus=0 --dashboard-host=0.0.0.0']
    environment:
      <<: *s3-client
      RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set RAY_AUTH_TOKEN}
      RAY_ADDRESS: head:6379
    ports: ["127.0.0.1:8265:8265"]
    shm_size: 1gb
    depends_on: [mlflow]

  worker:
    <<: *permmix
    command: [bash, -c, 'exec node.sh worker "$$(hostname -i)" head:6379']
    environment:
      RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set RAY_AUTH_TOKEN}
    shm_size: 1gb
    restart: on-failure
    depends_on: [head]

  mlflow:
    <<: *permmix
    command:
      - python
      - -m
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=1
      # Under uvicorn, the default, MLflow also serves its Assistant, which runs commands.
      - --gunicorn-opts=--threads=8
      - --backend-store-uri=postgresql+psycopg2://mlflow@postgres/mlflow
      - --artifacts-destination=s3://permmix/mlartifacts
    environment:
      <<: *s3-client
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,localhost:5000,127.0.0.1:5000
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: { condition: service_healthy }
      bucket: { condition: service_completed_successfully }

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 2s
      retries: 60
    volumes: ["postgres:/var/lib/postgresql/data"]

  # Only the S3 gateway asks for keys, so the rest of SeaweedFS stays on the container's loopback.
  s3:
    image: chrislusf/seaweedfs:4.18
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=100
      - -s3
      - -s3.ip.bind=0.0.0.0
    environment: *s3-keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]

  # Waits for the store and makes the bucket `permmix`.
  bucket:
    <<: *permmix
    command:
      - python
      - -c
      - |
        from pyarrow import fs
        patient = fs.AwsStandardS3RetryStrategy(max_attempts=20)
        fs.S3FileSystem(endpoint_override="http://s3:8333", allow_bucket_creation=True, retry_strategy=patient).create_dir("permmix")
    environment: *s3-client
    depends_on: [s3]

volumes:
  postgres:
  s3:
