# A pod comes back while the teardown of its scratch space hangs, so it can never start. Its SELinux
# label must not keep a shared volume from another pod.
version: 1
world:
  version: 1
  name: stuck-pod-keeps-the-label
  pods:
    old: {source: files, start: running, writes: [data, cache], level: "s0:c1,c2"}
    new: {source: files, writes: [data]}
  volumes:
    data: {kind: csi}
    cache: {kind: empty-dir}
steps:
  - delete pod old
  - hang trying to unmount to tear down cache for pod old
  - create pod old
  - tell the engine of pod old
  - create pod new
  - settle
  - expect new is running
