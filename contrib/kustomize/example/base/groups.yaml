apiVersion: eks.drover.dev/v1alpha1
kind: NodeGroup
metadata:
  name: system
spec:
  cluster: cluster
  type: Managed
  instanceType: m6i.large
  minSize: 1
  maxSize: 3
---
apiVersion: eks.drover.dev/v1alpha1
kind: NodeGroup
metadata:
  name: workers
spec:
  name: workers
  cluster: cluster
  type: SelfManaged
  instanceType: m6i.large
  minSize: 1
  maxSize: 10
  rollout:
    after: [system]
