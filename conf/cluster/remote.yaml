# A running Ray cluster, of which this machine is a node.
name: remote
address: null # HOST:PORT of its head; by default RAY_ADDRESS, which `ray job submit` sets
