# A driver will not expand a volume under running containers. The engine says so, and expands it
# before the containers next start.
version: 1
world: offline-growth
steps:
  - change volume raw
  - stop the containers of db
  - start the containers of db
  - run until raw is failing
  - reboot
  - settle
  - expect raw is grown and raw is resized and db is running
