# @package _global_
# Centred Gaussians with |log σ| ≤ size.
family:
  name: gaussian_scale
grid:
  size: log:0.1:20:24
