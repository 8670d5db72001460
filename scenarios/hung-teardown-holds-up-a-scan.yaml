# After a reboot, one volume's teardown hangs before its staging folder is scanned. If that scan waited
# for the teardown, the in-use report would wait for the scan, and no other volume could be staged.
version: 1
world:
  version: 1
  name: hung-teardown-holds-up-a-scan
  pods:
    old: {start: running, writes: [stuck]}
    web: {start: running, writes: [data]}
  volumes:
    stuck: {kind: csi-attached}
    data: {kind: csi-attached}
steps:
  - delete pod old
  - reboot
  - hang trying to call NodeUnpublishVolume to tear down stuck for pod old
  - settle
  - expect web is running
