# After a restart, a running pod's claim cannot be read, so its mount matches nothing that the pod
# is known to want. There is no runtime to ask. The mount must stay, since it may be that claim's.
version: 1
world: no-runtime
without: [unresolved-is-wanted]
steps:
  - restart
  - tell the engine of pod edge without its claims
  - run until data is not mounted for edge
breaks: no-teardown-under-containers
