#!/usr/bin/env bash
# A node whose pod's settings change until the recording has outgrown the least limit, so that it
# begins at a checkpoint. `ci/remake-recordings` runs this.
set -euo pipefail
if [[ ${1:-} != --inside ]]; then
  exec unshare --map-root-user --mount --propagation private "$0" --inside
fi

cp -r "$REPOSITORY/examples/pod" manifests
"$MOUNTRIGHT_NODE" run --root-dir root --manifests manifests --node-name node \
  --record recording --record-limit 64Ki >/dev/null &
trap 'kill $!; wait $!' EXIT

is_trimmed() { [[ $(sed -n 2p recording) == '{"entry":"checkpoint"'* ]]; }
for workers in {3..99}; do
  sed -i "s/workers = .*/workers = $workers/" manifests/settings.yaml
  timeout 60 sh -c "until grep -qs 'workers = $workers' root/pods/*/volumes/*/settings/app.conf
    do sleep 0.05; done"
  if is_trimmed; then break; fi
done
is_trimmed
