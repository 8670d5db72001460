# kubernetes#113596. While the process is down, a volume passes to a pod with another SELinux level.
# We read the old label from the staging record, and stage again with the new one.
version: 1
world: selinux
steps:
  - delete pod old
  - create pod new
  - restart
  - settle
  - expect old is gone and new is running and data is not failing
