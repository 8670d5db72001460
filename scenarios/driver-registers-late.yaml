# A pod arrives before its driver has registered, and goes again. It must not need the driver to go.
# The next one waits for the driver.
version: 1
world: driver-restarts
steps:
  - take the driver away
  - create pod db
  - run until data is failing
  - delete pod db
  - run until db is gone
  - expect the driver is down
  - create pod db
  - settle
  - expect db is running
