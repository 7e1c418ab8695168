# Ray, embedded and on loopback only.
name: local
workers: null # one per core
