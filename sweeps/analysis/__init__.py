"""Numbers derived from a result table, such as slopes and elbows."""
