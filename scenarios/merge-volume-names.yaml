# A pod names one claim twice, once read-only. Both names share a mount, so if the last name wins,
# the one that writes gets a read-only volume.
version: 1
world: two-names
without: [merge-volume-names]
steps:
  - create pod db
  - run until db is ready
breaks: ready-means-right-store
