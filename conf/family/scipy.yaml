# @package _global_
# A law from scipy.stats with one parameter in [−size, size], or in [low, low + size] if low is set.
# Its other parameters are added as settings: family.law=t +family.df=3.
family:
  name: scipy
  law: laplace
  parameter: loc
  low: null
grid:
  size: log:0.1:20:20
