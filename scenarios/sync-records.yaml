# A record that was renamed into place without a sync comes back empty from a power cut, while the
# driver still holds the volume. Kubelet 1.34 writes vol_data.json so, and then never unstages.
version: 1
world: csi-staged
without: [sync-records]
steps:
  - create pod db
  - run until data is staged
  - cut the power
breaks: effects-rediscoverable
