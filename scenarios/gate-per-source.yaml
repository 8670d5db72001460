# A pod from a file is deleted while the API server is gone. If teardown waits for every source to
# list its pods, and not just for the pod's own, it waits for ever.
version: 1
world: api-lost
without: [gate-per-source]
steps:
  - delete pod etcd
  - restart
  - take the API server away for good
  - settle
breaks: progress-without-api
