# kubernetes#126711. Just after a restart, the manifest of the cluster's only etcd is replaced, and
# the API server goes with it. The old pod's cleanup must not wait for that server. We need only the
# manifest folder's word.
version: 1
world:
  version: 1
  name: control-plane
  pods:
    old-etcd: {source: files, start: running, writes: [state]}
    new-etcd: {source: files, writes: [state]}
    app: {start: running}
  volumes:
    state: {kind: host-path}
steps:
  - restart
  - delete pod old-etcd
  - create pod new-etcd
  - take the API server away for good
  - settle
  - expect the API server is down and old-etcd is gone and new-etcd is running
