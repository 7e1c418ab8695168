# One image for Ray's nodes, the driver and MLflow. From the checkout:
#   docker build --file infra/Dockerfile --tag permmix:0.2.0 .
FROM python:3.12-slim-bookworm

# KubeRay's health checks call wget.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md /opt/permmix/
COPY permmix /opt/permmix/permmix
COPY sweeps /opt/permmix/sweeps
COPY conf /opt/permmix/conf
COPY infra/node.sh /usr/local/bin/node.sh
RUN pip install --no-cache-dir '/opt/permmix[cluster,server]' \
    && useradd --create-home --uid 1000 permmix \
    && echo '{}' > /home/permmix/ray_bootstrap_config.yaml

# These and the file above keep Ray and MLflow from calling outside addresses, whoever starts them.
ENV RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/ \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI=""

USER 1000
WORKDIR /home/permmix
CMD ["python", "-m", "sweeps.run", "--help"]
