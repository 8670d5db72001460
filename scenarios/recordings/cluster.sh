#!/usr/bin/env bash
# A node in a real cluster, whose pod has an attached CSI volume. It is killed while the driver stages
# the volume, and again while it unpublishes it. `ci/remake-recordings` runs this. It needs root.
set -euo pipefail
export LAB_STATE=$PWD/lab LAB_NODE=lab
lab=$REPOSITORY/ci/kube-lab
if [[ ${1:-} != --inside ]]; then
  trap '"$lab" down' EXIT
  "$lab" up >/dev/null
  "$lab" exec "$0" --inside
  exit
fi

await() {
  local end=$((SECONDS + 60))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < end)) || { echo "gave up on: $*" | cat - lab/log/node.log >&2; exit 1; }
    sleep 0.1
  done
}
start() {
  "$lab" spawn node "$MOUNTRIGHT_NODE" run --root-dir /run/root --record recording \
    --kubeconfig lab/data/node.kubeconfig --node-name lab --register-node --no-runtime
}
# Kills the node once the driver has carried out this call, and before it answers.
kill_in() {
  echo hang-after >"driver/faults/$1.disk"
  "${@:2}" >/dev/null
  await grep "$1" driver/calls
  "$lab" stop node
  rm "driver/faults/$1.disk"
}
is_detached() { [[ $("$lab" kubectl get volumeattachments -o json | jq '.items | length') == 0 ]]; }
has_stopped() { ! "$lab" pid node; }

start
"$lab" spawn driver "${MOUNTRIGHT_NODE%/*}/strict-csi-driver" --name disks.lab.invalid --state "$PWD/driver" \
  --root-dir /run/root --attach-with lab/data/admin.kubeconfig
await "$lab" kubectl get csinode lab
await test -d driver/faults

kill_in NodeStageVolume "$lab" kubectl apply -f "${0%.sh}.yaml"
start
await "$MOUNTRIGHT_NODE" wait db --root-dir /run/root
# No agent is there to confirm that the pod has stopped.
kill_in NodeUnpublishVolume "$lab" kubectl delete pod db --force --grace-period 0
start
await is_detached
await "$MOUNTRIGHT_NODE" wait db --gone --root-dir /run/root
kill "$("$lab" pid node)"
await has_stopped
cp lab/log/node.log log
