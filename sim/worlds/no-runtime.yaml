version: 1
name: no-runtime
about: With no runtime to ask, a running pod's claim cannot be read
runtime: absent
pods:
  edge: {source: files, start: running, writes: [data]}
volumes:
  data: {kind: local-directory}
user:
  - [delete pod edge]
crashes: {kinds: [restart], budget: unlimited}
faults: {kinds: [lookup-failure], budget: 1}
reach:
  - a crash when edge is running and data is failing
