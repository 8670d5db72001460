# An NFS server dies, so a plain unmount never comes back. Unless it is forced, the pod's folder
# stays for ever.
version: 1
world: nfs
without: [force-stuck-unmounts]
steps:
  - create pod web
  - run until share is mounted for web
  - delete pod web
  - kill the mounts of share
  - settle
breaks: unwanted-goes-away
