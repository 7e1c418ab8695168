# @package _global_
# Poisson laws with rates in [low, low + size].
family:
  name: poisson_range
  low: 1
grid:
  size: log:0.01:2500:46
