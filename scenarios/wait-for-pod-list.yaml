# After a reboot the engine finds a pod's folder before any source has listed its pods. No container
# runs yet, so the runtime says that the pod has stopped. Taking "not listed yet" for "deleted"
# wipes a live pod's emptyDir.
version: 1
world: empty-dir
without: [wait-for-pod-list]
steps:
  - create pod web
  - run until web is running
  - reboot
  - let the engine unmount to tear down cache for pod web
  - let the engine remove a tree to tear down cache for pod web
breaks: data-survives
