# Two pods want a volume that only one may have, and neither can be published. Each one's attempt
# makes the other wait, which must not end the other's backoff, or they would call the driver
# without a pause.
version: 1
world:
  version: 1
  name: pods-fail-in-turn
  pods:
    first: {source: files, writes: [data]}
    second: {source: files, writes: [data]}
  volumes:
    data: {kind: csi, with: [one-pod-only, token]}
steps:
  - delete the object of data
  - create pod first
  - create pod second
  - settle
  - expect data is failing
