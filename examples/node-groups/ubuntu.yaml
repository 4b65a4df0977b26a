# Ubuntu, with a command that runs before the node joins and a setting for its kubelet.
apiVersion: eks.drover.dev/v1alpha1
kind: NodeGroup
metadata:
  name: ubuntu
  namespace: platform
spec:
  cluster: dev
  type: SelfManaged
  amiFamily: Ubuntu2404
  instanceType: m6i.large
  minSize: 1
  maxSize: 5
  preBootstrapCommands:
    - sysctl -w vm.max_map_count=262144
  kubeletExtraConfig:
    kubeReserved: {cpu: 250m, memory: 1Gi}
