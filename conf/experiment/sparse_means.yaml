# Jiang and Zhang (2009), Table 1: of 1,000 normal means, 5, 50 or 500 are at 3, 4, 5 or 7, and the rest at 0.
name: sparse_means
sweeps:
  risks: >-
    family=gaussian design=signals design.signals=[5,50,500] grid.size=[3,4,5,7] grid.n=1000
    measures=[estimators] estimators.rtol=0.02 estimators.atol=0.3
