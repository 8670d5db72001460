# The engine is killed between staging and publishing, and the pod is deleted meanwhile. No pod
# folder names the volume, so only the staging folder shows that it is mounted. Kubelet 1.34 does
# not look there: it never unstages, and lets the disk be detached while it is staged.
version: 1
world: csi-attached
without: [scan-staged-volumes]
steps:
  - create pod db
  - run until data is staged
  - delete pod db
  - restart
  - run until data is not in use
breaks: in-use-while-mounted
