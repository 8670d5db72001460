# A subPath bind keeps its volume's filesystem mounted. If it outlives the pod's own mount, the
# volume is unstaged from under it.
version: 1
world: sub-path
without: [unbind-sub-paths-first]
steps:
  - create pod db
  - let the engine bind a part of data for pod db
  - delete pod db
  - run until data is not staged
breaks: operations-in-order
