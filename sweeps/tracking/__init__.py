"""MLflow: a view of the sweeps' folders, which can be rebuilt from them."""
