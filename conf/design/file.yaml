# @package _global_
# Your own parameters: a CSV or Parquet file with a column of θ and, optionally, a column of counts.
design:
  name: file
  path: null
  column: null # the column of θ; by default theta
  count_column: null # by default count, if there is one; none if every row counts once
  step: null # round θ to this step, in standard deviations of the noise
grid: # from the file
  size: null
  n: null
