# kubernetes#27836. A pod comes back just as the controller has decided to detach its volume, and
# our watch still shows it attached. We report it in use and then read the node afresh, so we wait
# for the next attach.
version: 1
world:
  version: 1
  name: attached
  pods:
    db: {start: running, writes: [data]}
  volumes:
    data: {kind: csi-attached}
steps:
  - delete pod db
  - let the controller decide to detach data
  - create pod db
  - let the engine confirm that data is attached
  - expect data is in use and data is not staged
  - settle
  - expect db is running and data is attached
