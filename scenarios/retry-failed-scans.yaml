# After a restart, the pod folders cannot be listed. An engine that takes the error for an empty
# list sees a staged volume with no user, and unstages it under a running pod.
version: 1
world: failing-calls
without: [retry-failed-scans]
steps:
  - restart
  - fail trying to list a directory to list the pod folders
  - run until data is not staged
breaks: operations-in-order
