"""Where a curve changes regime."""

SHARE = 0.9  # of the value over all n, at the second elbow
