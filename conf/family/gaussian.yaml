# @package _global_
# Unit-variance Gaussians with |θ| ≤ size.
family:
  name: gaussian
grid:
  size: log:0.05:50:46
