# kubernetes#120150. A new process hears of a running pod, but cannot fetch its claim. We leave the
# pod's mounts alone until the claim is known. This node has no runtime to ask, since its answer
# alone would save them.
version: 1
world:
  version: 1
  name: staged
  runtime: absent
  pods:
    db: {start: running, writes: [data]}
  volumes:
    data: {kind: csi}
steps:
  - restart
  - tell the engine of pod db without its claims
  - tell the engine that the API server has listed all its pods
  - let the engine prepare the folder of pod db
  - expect db is running and data is mounted for db and data is failing
  - settle
  - expect db is running and db is ready and data is not failing
