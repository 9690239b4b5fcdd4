version: 1
suites: [endpoints]
shards: 2
cells:
  - name: old
    image: kindest/node:v1.31.4
  - name: new
    image: kindest/node:v1.34.3
    ipFamily: ipv4
    topology: single-node
    kubeProxyMode: nftables
    featureGates: { WatchList: true }
