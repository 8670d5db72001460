# kubernetes#117745. The node comes back with a CSI volume's folder on disk and no API server, which
# is itself a pod from a file. We need no answer about that volume to start the pod.
version: 1
world:
  version: 1
  name: control-plane
  pods:
    apiserver: {source: files, start: running, reads: [certs]}
    db: {start: running, writes: [data]}
  volumes:
    certs: {kind: host-path}
    data: {kind: csi-attached}
steps:
  - take the API server away for good
  - reboot
  - settle
  - expect the API server is down and apiserver is running
  - expect db is not gone and data is in use
