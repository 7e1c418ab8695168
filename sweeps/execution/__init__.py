"""One scheduler over several back ends."""

# From `cluster.name` to a class in this package, imported only when there is work for it.
BACKENDS = {
    "local": "sweeps.execution.local.LocalRay",
    "serial": "sweeps.execution.serial.Serial",
}
