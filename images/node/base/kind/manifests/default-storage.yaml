apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations: { storageclass.kubernetes.io/is-default-class: 'true' }
provisioner: rancher.io/local-path
volumeBindingMode: WaitForFirstConsumer
---
# Access for the local-path service of each node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: local-path }
rules:
  - { apiGroups: [''], resources: [persistentvolumeclaims], verbs: [get, list, watch] }
  - { apiGroups: [''], resources: [persistentvolumes], verbs: [list, watch, create, delete] }
  - { apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: local-path }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: local-path }
subjects: [{ apiGroup: rbac.authorization.k8s.io, kind: Group, name: 'system:nodes' }]
---
# This is the one file that kind applies over what kubeadm made. The packaged CoreDNS rejects the way in which
# kubeadm's Corefile keeps cluster names out of the cache, so this one has no cache.
apiVersion: v1
kind: ConfigMap
metadata: { name: coredns, namespace: kube-system }
data:
  Corefile: |
    .:53 {
        errors
        health {
           lameduck 5s
        }
        ready
        kubernetes cluster.local in-addr.arpa ip6.arpa {
           pods insecure
           fallthrough in-addr.arpa ip6.arpa
           ttl 30
        }
        prometheus :9153
        forward . /etc/resolv.conf
        reload
        loadbalance
    }
---
# This lets the pod network start. It comes last, so that CoreDNS never runs with the Corefile that it rejects.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: pod-network }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pod-network }
subjects: [{ apiGroup: rbac.authorization.k8s.io, kind: Group, name: 'system:nodes' }]
