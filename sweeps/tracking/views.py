"""The page of MLflow that a printed link opens."""


def link(address: str, experiment: str) -> str:
    """The link to an experiment's runs, for MLflow's page at `address`."""
    # Without workflowType, MLflow opens in a mode that hides runs.
    return f"{address}#/experiments/{experiment}/runs?workflowType=machine_learning"
