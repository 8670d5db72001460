# kubeedge#4578. An edge node's agent restarts, and for a while knows none of its pods. With no
# runtime to ask, only the wait for a complete list keeps their volumes.
version: 1
world:
  version: 1
  name: edge
  runtime: absent
  pods:
    web: {source: files, start: running, writes: [cache]}
  volumes:
    cache: {kind: memory}
steps:
  - restart
  - let the engine scan the folder of pod web
  - expect web is running and cache is mounted for web
  - settle
  - expect web is running and web is ready
