"""Files on disk or in S3: the cache of results and the result table."""
