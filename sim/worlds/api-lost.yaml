version: 1
name: api-lost
about: The API server goes for good, and a pod from a file is replaced
pods:
  app: {start: running, writes: [data]}
  etcd: {source: files, start: running, writes: [state]}
volumes:
  data: {kind: csi-inline}
  state: {kind: host-path}
user:
  - [delete pod etcd, create pod etcd]
crashes: {kinds: [restart], budget: 1}
faults: {kinds: [api-loss], budget: 1}
reach:
  - the API server is down and etcd is gone
