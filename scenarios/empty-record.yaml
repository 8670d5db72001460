# A pod's vol_data.json is emptied, and the pod is deleted while the engine is down. Kubelet 1.34
# leaves the mount for good and lets the disk be detached under it. The mount can be undone by its
# path, and the staging folder still names the volume.
version: 1
world: csi-damaged
steps:
  - empty the record of data in pod db
  - delete pod db
  - restart
  - settle
  - expect db is gone and data is not staged and data is not attached
