# The controller finds the volume unused and begins to detach it, just as the pod comes back. The
# engine's watch still shows it attached. Only a fresh read, after reporting it in use, shows
# otherwise.
version: 1
world: pod-returns
without: [confirm-attachment]
steps:
  - delete pod db
  - run until db is not running
  - let the controller decide to detach data
  - create pod db
  - run until data is staged
breaks: in-use-while-mounted
