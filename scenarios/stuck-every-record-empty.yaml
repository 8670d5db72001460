# A power cut empties every record that a kubelet wrote, and the pod is deleted meanwhile. The
# node's status still names the volume.
version: 1
world:
  version: 1
  name: stuck-every-record-empty
  pods:
    db: {start: inherited, writes: [data]}
  volumes:
    data: {kind: csi-attached}
steps:
  - empty the record of data in pod db
  - empty the record of the staging of data
  - delete pod db
  - cut the power
  - settle
  - expect db is gone and data is not held and data is not attached
