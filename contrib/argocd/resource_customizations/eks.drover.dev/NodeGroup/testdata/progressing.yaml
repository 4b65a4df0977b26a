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
    message: cluster dev does not answer at https://127.0.0.1:35831 (tls handshake eof); check Drover's route to
      it, its security groups and its endpoint access
    observedGeneration: 1
    reason: ClusterUnreachable
    status: 'False'
    type: Ready
  - lastTransitionTime: '2026-12-25T10:39:29Z'
    message: cluster dev does not answer at https://127.0.0.1:35831 (tls handshake eof); check Drover's route to
      it, its security groups and its endpoint access
    observedGeneration: 1
    reason: ClusterUnreachable
    status: 'True'
    type: Reconciling
  observedGeneration: 1
  readyNodes: 0
  size: 0
