# kubernetes#127004. A pod lists one claim under two names, here with one of them read-only. We
# serve both from one writable mount.
version: 1
world:
  version: 1
  name: two-names
  pods:
    db: {writes: [data]}
  volumes:
    data: {kind: csi-attached, with: [two-names]}
steps:
  - create pod db
  - settle
  - expect db is running and data is mounted for db
