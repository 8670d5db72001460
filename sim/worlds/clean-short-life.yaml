version: 1
name: clean-short-life
about: A pod comes and goes beside a cleaner, however far its set-up has come
cleaner: beside
pods:
  job: {writes: [data]}
volumes:
  data: {kind: csi-inline}
user:
  - [create pod job, delete pod job]
reach:
  - the cleaner is at work and job is deleted and job is not ready and data is mounted for job
  - the folder of pod job is cleaned away
