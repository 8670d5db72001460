# A manager is killed between staging and publishing, and the pod is deleted. A kubelet never
# unstages the volume, and lets it be detached.
version: 1
world:
  version: 1
  name: stuck-killed-after-staging
  pods:
    db: {writes: [data]}
  volumes:
    data: {kind: csi-attached}
steps:
  - create pod db
  - run until data is staged
  - restart
  - delete pod db
  - settle
  - expect db is gone and data is not held and data is not attached
