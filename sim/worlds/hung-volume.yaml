version: 1
name: hung-volume
about: A call on one pod's volume hangs for good, while another pod comes and goes
pods:
  db: {source: files, start: running, writes: [data]}
  web: {source: files, writes: [cache]}
volumes:
  data: {kind: local-directory}
  cache: {kind: memory}
user:
  - [delete pod db, create pod web, delete pod web]
crashes: {kinds: [restart], budget: 1}
faults: {kinds: [hang], budget: 1}
reduction: bookkeeping-first
reach:
  - web is running and db is deleted and db is not gone
