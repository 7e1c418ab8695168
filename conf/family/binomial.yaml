# @package _global_
# Binomial laws with this many trials, whose log-odds of success lie in [−size, size].
family:
  name: binomial
  trials: 10
grid:
  size: log:0.02:20:24
