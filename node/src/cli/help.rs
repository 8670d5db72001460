//! The examples and exit codes that end the help of `run` and of the commands that ask a daemon.

pub(super) const RUN: &str = "\
Examples:
  Set up the volumes of the pods in ./pods, print where they are, and exit:
    mountright-node run --root-dir /var/lib/mountright --manifests ./pods --once

  Keep them in step with the folder until stopped:
    mountright-node run --root-dir /var/lib/mountright --manifests ./pods

  Serve a cluster's node, beside an agent that has no volume manager:
    mountright-node run --root-dir /var/lib/mountright --node-name edge-1 \\
      --kubeconfig /etc/mountright/kubeconfig \\
      --runtime-endpoint unix:///run/containerd/containerd.sock \\
      --metrics-address 127.0.0.1:9810

  Take the settings from a file, in which --root-dir is rootDir, and so on:
    mountright-node run --config /etc/mountright/config.yaml

Exit codes:
  0  fine
  1  a volume is not ready, or a teardown failed
  2  bad input or usage, or the root was refused";

pub(super) const STATUS: &str = "\
Example:
  mountright-node status --root-dir /var/lib/mountright

Exit codes:
  0  all is well
  1  a volume is not ready or is out of date, or a teardown is unfinished
  2  bad usage, no daemon, or a bad manifest";

pub(super) const WAIT: &str = "\
Examples:
  mountright-node wait web --root-dir /var/lib/mountright
  mountright-node wait default/web --gone --timeout 30s --root-dir /var/lib/mountright

Exit codes:
  0  the pod is ready, or with --gone, it is gone
  1  the time ran out, or the pod was deleted before it was ready
  2  bad usage, an ambiguous name, or no daemon";

pub(super) const MOUNTS: &str = "\
Example:
  mountright-node mounts web app --env POD_IP=10.0.0.7 --json --root-dir /var/lib/mountright

Exit codes:
  0  fine
  1  the pod is not ready, or a subPath or a device cannot be prepared
  2  bad usage, no such pod or container, a missing or bad variable, or no daemon";

pub(super) const HOLD: &str = "\
Example:
  mountright-node hold web --root-dir /var/lib/mountright

Exit codes:
  0  the pod is held
  1  the pod is not ready, or the hold cannot be recorded
  2  bad usage, no such pod, or no daemon";

pub(super) const RELEASE: &str = "\
Example:
  mountright-node release web --root-dir /var/lib/mountright

Exit codes:
  0  the pod is not held, whether or not it was
  1  the hold's record cannot be removed
  2  bad usage, an ambiguous name, or no daemon";

pub(super) const COMPLETIONS: &str = "\
Example:
  source <(mountright-node completions bash)";
