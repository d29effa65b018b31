"""Tables that lie in shards, on disk or on a cluster, as one more source of rows."""
