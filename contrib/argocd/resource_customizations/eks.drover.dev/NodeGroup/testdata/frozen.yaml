apiVersion: eks.drover.dev/v1alpha1
kind: NodeGroup
metadata:
  name: workers
  namespace: platform
  generation: 1
spec:
  cluster: dev
  instanceType: m6i.large
  maxSize: 5
  minSize: 1
  type: SelfManaged
status:
  conditions:
  - lastTransitionTime: '2026-12-25T10:39:29Z'
    message: the roll waits for a freeze to end
    observedGeneration: 1
    reason: Frozen
    status: 'False'
    type: Ready
  - lastTransitionTime: '2026-12-25T10:39:29Z'
    message: the roll waits for a freeze to end
    observedGeneration: 1
    reason: Frozen
    status: 'True'
    type: Reconciling
  - lastTransitionTime: '2026-12-25T10:39:29Z'
    message: 1 of 1 nodes are usable
    observedGeneration: 1
    reason: NodesReady
    status: 'True'
    type: Available
  observedGeneration: 1
  readyNodes: 1
  size: 1
