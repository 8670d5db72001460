version: 1
name: republish
about: An inline volume that is published again and again, with a token that is renewed
pods:
  web: {reads: [secrets]}
volumes:
  secrets: {kind: csi-inline, with: [republish, token]}
user:
  - [create pod web, renew the token of secrets, delete pod web]
crashes: {kinds: [restart], budget: 1}
faults: {kinds: [refusal, timeout, outage], budget: 1}
reduction: bookkeeping-first
reach:
  - a crash when web is running and secrets is not given its token
  - web is running and secrets is failing
  - a late call is pending and web is running
