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
  claims:
  - roleARN: arn:aws:iam::111122223333:role/drover-dev-platform-workers-role-a06daccf2e-Role-WUMWL9L2QSRF
    type: SelfManaged
  conditions:
  - lastTransitionTime: '2026-12-25T10:39:37Z'
    message: 1 of 1 nodes are Ready
    observedGeneration: 1
    reason: NodesReady
    status: 'True'
    type: Ready
  observedGeneration: 1
  readyNodes: 1
  revisions:
  - releaseVersion: 1.34.1-20260101
    stackName: drover-dev-platform-workers-v1-4dec8085ba
    stackStatus: CREATE_COMPLETE
    version: '1.34'
  roleARN: arn:aws:iam::111122223333:role/drover-dev-platform-workers-role-a06daccf2e-Role-WUMWL9L2QSRF
  size: 1
