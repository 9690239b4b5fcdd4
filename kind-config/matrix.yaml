# The cells of .github/workflows/nightly.yml and of `kubeproof matrix`. See docs/ci.md.
version: 1
suites: [cni-race, endpoints, job-replacement, pod-contracts]
# How many jobs share each cell's tests on GitHub.
shards: 2
cells:
  - name: 1.31-ipv4
    image: kindest/node:v1.31.4
    ipFamily: ipv4
    topology: two-node
    kubeProxyMode: iptables
  - name: 1.32-ipv6
    image: kindest/node:v1.32.3
    ipFamily: ipv6
    topology: two-node
    kubeProxyMode: iptables
  - name: 1.33-dual-nftables
    image: kindest/node:v1.33.4
    ipFamily: dual
    topology: two-node
    kubeProxyMode: nftables
  - name: 1.34-dual
    image: kindest/node:v1.34.3
    ipFamily: dual
    topology: two-node
    kubeProxyMode: iptables
  - name: 1.34-ipv4-single-node
    image: kindest/node:v1.34.3
    ipFamily: ipv4
    topology: single-node
    kubeProxyMode: iptables
    # The controllers fill their caches from a stream of watch events instead of a list.
    featureGates: { WatchList: true, WatchListClient: true }
  - name: 1.34-dual-three-node
    image: kindest/node:v1.34.3
    ipFamily: dual
    topology: three-node
    kubeProxyMode: iptables

  # No packages offer these versions, so they run only where the official image can be pulled.
  - name: 1.35-dual
    image: kindest/node:v1.35.8
    ipFamily: dual
    topology: two-node
    kubeProxyMode: iptables
  - name: 1.35-ipv6-nftables-three-node
    image: kindest/node:v1.35.8
    ipFamily: ipv6
    topology: three-node
    kubeProxyMode: nftables
  - name: 1.36-dual
    image: kindest/node:v1.36.4
    ipFamily: dual
    topology: two-node
    kubeProxyMode: iptables
  - name: 1.37-dual-nftables
    image: kindest/node:v1.37.0
    ipFamily: dual
    topology: two-node
    kubeProxyMode: nftables
