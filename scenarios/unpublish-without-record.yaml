# A pod's vol_data.json is emptied. Unmounting by path is not enough: a driver that keeps count
# still has the volume as published, and will never unstage it.
version: 1
world: csi-damaged
without: [unpublish-without-record]
steps:
  - empty the record of data in pod db
  - delete pod db
  - restart
  - run until db is gone
breaks: effects-rediscoverable
