# A volume passes to a pod with another SELinux label. The label belongs to the staged mount, so a
# new bind of it still has the old one.
version: 1
world: selinux
without: [remount-on-label-change]
steps:
  - delete pod old
  - create pod new
  - run until new is ready
breaks: ready-means-right-store
