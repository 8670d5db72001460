# The settings of `mountright-node run`. Each key is a flag of `mountright-node run --help`, in
# camel case. A relative path starts from this file's folder. Restart the service after a change.
version: 1

# Never the root of a running kubelet. For another root, also add it to the unit's
# RequiresMountsFor, with `systemctl edit mountright-node`.
rootDir: /var/lib/mountright

# Pods come from this folder, from an API server, or from both.
manifests: /etc/mountright/manifests
#kubeconfig: /etc/mountright/kubeconfig
#nodeName: edge-1
#registerNode: false

# Asked whether a pod's containers have stopped, before its volumes are torn down.
#runtimeEndpoint: unix:///run/containerd/containerd.sock

# The cloud of clouds.yaml in which this node attaches Cinder volumes itself.
#osCloud: production

# Serves /metrics, /healthz and /readyz, with no authentication.
#metricsAddress: 127.0.0.1:9810
#logFormat: text

# Which CSI volumes are mounted with their pod's label: off, read-write-once-pod or any-access-mode.
#selinux: off

# What pods may use in all. The default is the whole machine, and a Node's own figures win.
#allocatable:
#  cpu: 3500m
#  memory: 7Gi
#  ephemeral-storage: 50Gi

# A recording for `mountright replay`.
#record: /var/log/mountright.recording
#recordLimit: 64Mi
