"""Which points a sweep has, and the keys under which their results are cached."""
