# @package _global_
# Randomised response with privacy level ε = size: one law for each true category.
family:
  name: randomised_response
  categories: 4
grid:
  size: log:0.2:20:20
