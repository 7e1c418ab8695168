# @package _global_
# Your own parameters: a CSV or Parquet file with a column theta and, optionally, a column count.
design:
  name: file
  path: null
  step: null # round θ to this step, in standard deviations of the noise
grid: # from the file
  size: null
  n: null
