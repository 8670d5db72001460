#!/usr/bin/env bash
# A node on a manifest folder, killed once as its pod comes and once as it goes.
# `ci/remake-recordings` runs this.
set -euo pipefail
if [[ ${1:-} != --inside ]]; then
  exec unshare --map-root-user --mount --propagation private "$0" --inside
fi

cp -r "$REPOSITORY/examples/pod" manifests
run=("$MOUNTRIGHT_NODE" run --root-dir root --manifests manifests --node-name node --record recording)

kill_after() {
  "${run[@]}" >/dev/null 2>log &
  local waited=0
  timeout 60 sh -c "until grep -qs $1 recording; do :; done" || waited=$?
  kill -9 $!
  wait $! 2>/dev/null || true
  ((waited == 0)) || { cat log >&2; exit 1; }
}

kill_after MountMemory
"${run[@]}" --once >/dev/null
rm manifests/pod.yaml
kill_after AskRuntime
"${run[@]}" --once >/dev/null
