# @package _global_
# Unit-variance Gaussians in dim dimensions with ‖θ‖ ≤ size.
family:
  name: gaussian_ball
  dim: 2
grid:
  size: log:0.1:${largest_radius:${family.dim}}:20 # to 12 in the plane, else to 6
