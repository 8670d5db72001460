# A staging and a pod's mount both lose their record, so nothing tells the volume's SELinux label. Each
# waits for the other, and the engine must say so to every pod until the holder goes.
version: 1
world:
  version: 1
  name: both-records-lost
  pods:
    old: {source: files, start: running, writes: [data], level: "s0:c1,c2"}
    new: {source: files, writes: [data], level: "s0:c1,c2"}
  volumes:
    data: {kind: csi}
steps:
  - empty the record of data in pod old
  - empty the record of the staging of data
  - create pod new
  - restart
  - settle
  - expect data is failing and new is not ready
  - delete pod old
  - settle
  - expect new is running
