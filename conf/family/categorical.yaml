# @package _global_
# Laws on this many categories whose first has mass at least exp(−size).
family:
  name: categorical
  categories: 4
grid:
  size: log:0.7:20:20
