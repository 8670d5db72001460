# After a reboot, a pod with an fsGroup is listed before the other pod that holds its local volume.
# Taking that one for a pod of another group would leave the volume without its group for good.
version: 1
world:
  version: 1
  name: group-waits-for-an-unlisted-pod
  pods:
    old: {source: files, start: running, writes: [data]}
    new: {source: files, writes: [data]}
  volumes:
    data: {kind: local-directory, with: [fs-group], becomes: local-directory}
steps:
  - create pod new
  - change volume data
  - reboot
  - settle
  - expect new is running and old is running
