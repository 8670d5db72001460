# All that `mountright-node provision` needs to be allowed, and a storage class that uses it.
# See docs/provisioning.md.
apiVersion: v1
kind: ServiceAccount
metadata: {name: mountright-provisioner, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: mountright-provisioner}
rules:
  # Its UID tells this cluster's volumes from another's.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims/status], verbs: [patch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: mountright-provisioner}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: mountright-provisioner}
subjects: [{kind: ServiceAccount, name: mountright-provisioner, namespace: kube-system}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: cinder}
provisioner: mountright/cinder
parameters: {fstype: xfs}
allowVolumeExpansion: true
