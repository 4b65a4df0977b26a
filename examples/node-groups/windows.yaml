# The cluster must be prepared for Windows and have a Linux node. Until then, the status says what is missing.
apiVersion: eks.drover.dev/v1alpha1
kind: NodeGroup
metadata:
  name: windows
  namespace: platform
spec:
  cluster: dev
  type: Managed
  amiFamily: WindowsServer2022CoreContainer
  instanceType: m6i.xlarge
  minSize: 1
  maxSize: 3
  taints:
    - {key: os, value: windows, effect: NoSchedule}
