kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
networking:
  ipFamily: dual
  kubeProxyMode: iptables
nodes:
  - role: control-plane
  - role: worker
