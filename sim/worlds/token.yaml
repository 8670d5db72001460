version: 1
name: token
about: A service account token that is renewed, or cannot be had for a while
pods:
  web: {reads: [account]}
volumes:
  account: {kind: projected, with: [token]}
user:
  - [create pod web, renew the token of account]
crashes: {kinds: [restart], budget: 1}
faults: {kinds: [outage], budget: 1}
reduction: bookkeeping-first
reach:
  - a crash when web is running and the API server is down
  - web is running and account is failing
