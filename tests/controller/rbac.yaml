# Everything that the controller may do in these tests. docs/controller.md lists the same verbs.
apiVersion: v1
kind: Namespace
metadata: {name: tidb-guard}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: tidb-guard-controller}
rules:
  - {apiGroups: [pingcap.com], resources: [tidbclusters], verbs: [list, watch, patch]}
  - {apiGroups: [pingcap.com], resources: [tidbclusters/finalizers], verbs: [update]}
  - {apiGroups: [apps, apps.pingcap.com], resources: [statefulsets], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, patch]}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [tidb-controller-manager], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: tidb-guard-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tidb-guard-controller}
subjects: [{kind: ServiceAccount, namespace: tidb-guard, name: controller}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: tidb-guard, name: election}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [tidb-guard-controller], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: tidb-guard, name: election}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: election}
subjects: [{kind: ServiceAccount, namespace: tidb-guard, name: controller}]
