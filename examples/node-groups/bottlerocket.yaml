# Bottlerocket takes settings instead of commands. volumeSize is that of its data volume.
apiVersion: eks.drover.dev/v1alpha1
kind: NodeGroup
metadata:
  name: bottlerocket
  namespace: platform
spec:
  cluster: dev
  type: SelfManaged
  amiFamily: Bottlerocket
  instanceType: m6i.large
  minSize: 1
  maxSize: 5
  volumeSize: 50
  bottlerocket:
    settings:
      kernel:
        sysctl:
          vm.max_map_count: "262144"
