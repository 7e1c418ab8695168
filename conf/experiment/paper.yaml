# The claims of arXiv:2509.12584. Each sweep is the overrides that would run it alone.
name: paper
sweeps:
  # Corollaries 1.6 and 1.8
  gaussian: family=gaussian measures=[bounds] grid.size=log:0.01:163.84:43 grid.n=[1e3,1e6,1e8,1e10,1e13]
  poisson: family=poisson measures=[bounds] grid.size=log:0.001:32768:43 grid.n=[1e3,1e6,1e8,1e10,1e13]
  poisson_range: family=poisson_range family.low=100 measures=[bounds] grid.size=log:100:1e4:9 grid.n=10
  scale: family=gaussian_scale measures=[bounds] grid.size=log:1:128:15 grid.n=10
  ball: family=gaussian_ball family.dim=[1,2,3] measures=[bounds] grid.size=log:3:48:9 grid.n=10
  categorical: >-
    family=categorical family.categories=[2,4,8,16,32,64] measures=[bounds] grid.size=log:4:64:9 grid.n=10
  # Case 1 of Theorems 1.9 and 1.11
  gaussian_small_h: family=gaussian measures=[worst_regret] grid.size=log:0.03125:8:9 grid.n=1e12
  gaussian_large_h: family=gaussian measures=[worst_regret] grid.size=log:16:256:5 grid.n=1e12
  gaussian_each_n: family=gaussian measures=[worst_regret] grid.size=128 grid.n=log:1e5:1e13:9
  poisson_small_h: family=poisson measures=[worst_regret] grid.size=log:0.001953125:128:9 grid.n=1e12
  poisson_large_h: family=poisson measures=[worst_regret] grid.size=log:256:65536:5 grid.n=1e12
  poisson_each_n: family=poisson measures=[worst_regret] grid.size=16384 grid.n=log:1e5:1e13:9
  # Cases 2 and 3
  gaussian_tails: >-
    family=gaussian design=[subgaussian,weak_lp] design.step=0.5 measures=[regret]
    regret.rtol=0.1 grid.size=1 grid.n=log:10:1e6:6
  poisson_tails: >-
    family=poisson design=[subexponential,moment] design.step=0.5 measures=[regret]
    regret.rtol=0.1 grid.size=4 grid.n=log:10:1e6:6
  # Corollaries 1.10 and 1.12
  gaussian_regrets: >-
    family=gaussian design=[two_point,bounded,subgaussian,weak_lp,assouad] measures=[estimators]
    estimators.names=[james_stein,tweedie,npmle] estimators.rtol=0.1 grid.size=2 grid.n=log:30:3e4:7
  poisson_regrets: >-
    family=poisson design=[two_point,bounded,subexponential,moment] measures=[estimators]
    estimators.rtol=0.1 grid.size=4 grid.n=log:30:3e4:7
  # Remark 2.7 and Section 4's conjecture. Each n from 12 on is a multiple of every number of atoms.
  gaussian_spectra: >-
    family=gaussian design=[uniform,random,sparse] design.atoms=[2,3,4] measures=[spectrum]
    grid.size=log:0.015625:4:9 grid.n=[2,3,4,6,log:12:12e11:12]
  poisson_spectra: >-
    family=poisson design=[uniform,random,sparse] design.atoms=[2,3,4] measures=[spectrum]
    grid.size=log:0.000244140625:16:9 grid.n=[2,3,4,6,log:12:12e11:12]
  categorical_spectra: >-
    family=categorical design=[uniform,random] design.atoms=[2,3,4,12] measures=[spectrum]
    grid.size=log:0.001:10:5 grid.n=[2,3,4,6,12]
