# A volume's capacity is raised, and only the pod that has just arrived is listed with it before the
# other goes. The first pod's smaller figure must not stand.
version: 1
world:
  version: 1
  name: growth-is-heard-by-one-pod
  pods:
    old: {source: files, start: running, writes: [data]}
    new: {source: files, writes: [data]}
  volumes:
    data: {kind: local-disk, with: [sized], becomes: local-disk}
steps:
  - enlarge the disk of data
  - create pod new
  - change volume data
  - tell the engine of pod new
  - delete pod old
  - settle
  - expect data is grown
