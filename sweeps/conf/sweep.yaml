defaults:
  - _self_
  - family: gaussian
  - design: uniform # the designs and their settings come from permmix.designs.DESIGNS
  - cluster: local
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

# An axis is a number, a list, lin:FIRST:LAST:COUNT or log:FIRST:LAST:COUNT.
grid:
  size: ??? # each family has its own default
  n: log:10:1e12:12

measures: [spectrum, bounds, regret]
regret:
  rtol: 0.05
  atol: 1.0e-6
seed: 0

output: results
name: null
tracking:
  enabled: true

hydra:
  # A sweep keeps its own settings beside its results, so Hydra is to leave nothing behind.
  output_subdir: null
  run:
    dir: ${scratch:}
  sweep:
    dir: ${scratch:}
  help:
    template: |
      Sweep a family of permutation mixtures over (size, n). The same command resumes and widens.

        python -m sweeps.run family=poisson
        python -m sweeps.run design=two_point 'grid.size=[1,2,4]' grid.n=log:1e2:1e6:5 name=small
        python -m sweeps.run 'measures=[spectrum,my_module.my_measure]' cluster=serial
        python -m sweeps.run --multirun family=gaussian,poisson

      Choices (GROUP=CHOICE):

      $APP_CONFIG_GROUPS
      Settings (KEY=VALUE):

      $CONFIG
