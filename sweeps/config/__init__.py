"""From overrides such as `grid.n=10` to checked settings.

`compose.compose_settings` is the way in, and `cli` puts the command line's flags in front of it.
It merges the overrides with conf/ (`hydra_config`), checks the result (`validate`), and lists the
sweep's grid and jobs (`expand`). `schema` defines what comes out.
"""
