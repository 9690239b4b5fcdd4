# From a claim and its $class: the folder and then the PersistentVolume that local-path makes on $node, or why it cannot.
.metadata as {$name, $namespace, $uid, $annotations}
| "\($root)/pvc-\($uid)_\($namespace)_\($name)" as $path
| ($annotations.volumeType // $class.metadata.annotations.defaultVolumeType // "hostPath") as $type
| {hostpath: {hostPath: {$path, type: "DirectoryOrCreate"}}, local: {local: {$path}}}[$type | ascii_downcase] as $source
| if .spec.volumeMode == "Block" then "a folder cannot be a block volume"
  elif .spec.selector then "a claim with a selector is not supported"
  elif .spec.accessModes - ["ReadWriteOnce", "ReadWriteOncePod"] != [] then
    "a folder on one node offers only the access modes ReadWriteOnce and ReadWriteOncePod"
  elif $annotations["volume.kubernetes.io/selected-node"] | not then
    "no node was chosen for it: its class needs volumeBindingMode: WaitForFirstConsumer"
  elif $source | not then "the volume type \($type) is neither hostPath nor local"
  elif $class.parameters | length > 0 then
    "a node image built from packages does not support the class's parameters: \($class.parameters | keys | join(", "))"
  else
    $path,
    {
      metadata: {
        name: "pvc-\($uid)",
        annotations: {"pv.kubernetes.io/provisioned-by": $class.provisioner, "local.path.provisioner/selected-node": $node}
      },
      spec: ($source + {
        claimRef: {apiVersion, kind, $name, $namespace, $uid},
        storageClassName: $class.metadata.name,
        persistentVolumeReclaimPolicy: $class.reclaimPolicy,
        accessModes: .spec.accessModes,
        capacity: {storage: .spec.resources.requests.storage},
        nodeAffinity: {required: {nodeSelectorTerms: [
          {matchExpressions: [{key: "kubernetes.io/hostname", operator: "In", values: [$node]}]}
        ]}}
      })
    }
  end
