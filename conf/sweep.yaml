defaults:
  - _self_
  - family: gaussian
  - design: uniform # the designs and their settings come from permmix.designs.DESIGNS
  - cluster: local
  - experiment: null

# An axis is a number, a list, lin:FIRST:LAST:COUNT or log:FIRST:LAST:COUNT.
grid:
  size: ??? # each family has its own default
  n: ${default_n:${measures}} # log:10:1e12:12, or log:10:1e4:4 with estimators
  points: null # [[size, n], ...] in place of size and n
  scale: # with either power, size is c, and the true size is c times these powers of n and log n
    n: null
    log_n: null

measures: [spectrum, bounds, regret] # or your own: module.function, or {name: module.function, k: [1, 2]}
regret:
  rtol: 0.05
  atol: 1.0e-6
estimators: # for measures=[estimators]
  names: null # every built-in one that suits the family; name your own as module.function
  rtol: 0.05
  atol: 1.0e-3
seed: 0
# The seed, the design and the settings of the design, the family and a measure can be axes too: 'seed=[0,1,2]'.

# After the grid, add points where the map bends, until its elbows are placed to this relative tolerance.
refine:
  rounds: 0
  tolerance: 0.02

# A measure that passes one of these at a point fails there.
limits:
  seconds: 3600
  memory_gb: 4
  failures: null # stop the sweep once this many points have failed

dry_run: false # count new and cached points and estimate the time; store nothing
output: results # or s3://BUCKET/FOLDER
name: null
report:
  enabled: true
tracking:
  enabled: true
  uri: null # an MLflow server; by default <output>/mlflow.db
