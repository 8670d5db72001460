version: 1
name: changed-volume
about: A manifest is edited under a running pod, so that its volume becomes another
pods:
  web: {source: files, start: running, writes: [cache, data]}
volumes:
  cache: {kind: empty-dir, becomes: memory}
  data: {kind: local-disk, becomes: local-directory}
user:
  - [change volume cache]
  - [change volume data]
crashes: {kinds: [restart], budget: 1}
reach:
  - web is running and cache is mounted for web
