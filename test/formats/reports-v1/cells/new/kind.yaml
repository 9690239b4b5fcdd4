kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
networking:
  ipFamily: ipv4
  kubeProxyMode: nftables
featureGates:
  WatchList: true
nodes:
  - role: control-plane
