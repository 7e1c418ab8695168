"""One sweep from its settings to its table, report and MLflow run."""
