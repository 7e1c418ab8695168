# @package _global_
# Poisson laws with rates in [0, size].
family:
  name: poisson
grid:
  size: log:0.01:2500:46
