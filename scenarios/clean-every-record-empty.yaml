# Both records of a deleted pod's volume are empty. The first cleaning finds no name, so it only
# unmounts the pod's mount. The second finds one, tells the driver, and leaves nothing.
version: 1
world: clean-alone
steps:
  - empty the record of data in pod db
  - empty the record of the staging of data
  - delete pod db
  - stop the containers of db
  - start the cleaner
  - find nothing trying to look for a name to scan the folder of pod db in a cleaning
  - find nothing trying to look for a name to scan the staging folder of data in a cleaning
  - let the cleaner end
  - expect data is not mounted for db and data is staged and db is not gone
  - start the cleaner
  - run until the folder of pod db is cleaned away and the staging of data is cleaned away
  - expect data is not held
  - settle
