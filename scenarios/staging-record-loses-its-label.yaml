# The record of a staged volume is emptied, so its SELinux label is unknown until the pod that holds
# it is scanned. A pod with another label must not be served in the meantime.
version: 1
world:
  version: 1
  name: staging-record-loses-its-label
  pods:
    old: {source: files, start: running, writes: [data], level: "s0:c1,c2"}
    new: {source: files, writes: [data], level: "s0:c3,c4"}
  volumes:
    data: {kind: csi}
steps:
  - create pod new
  - empty the record of the staging of data
  - restart
  - settle
  - expect new is not ready and data is failing
  - delete pod old
  - restart
  - settle
  - expect new is running
