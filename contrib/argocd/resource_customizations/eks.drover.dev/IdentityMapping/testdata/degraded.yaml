apiVersion: eks.drover.dev/v1alpha1
kind: IdentityMapping
metadata:
  name: team
  namespace: platform
  generation: 1
spec:
  arn: arn:aws:iam::111122223333:role/team
  cluster: dev
  groups:
  - developers
  username: team
status:
  conditions:
  - lastTransitionTime: '2026-12-25T10:39:40Z'
    message: WorkloadCluster dev does not allow namespace platform; add it to spec.allowedNamespaces there
    observedGeneration: 1
    reason: NamespaceNotAllowed
    status: 'False'
    type: Ready
  - lastTransitionTime: '2026-12-25T10:39:45Z'
    message: WorkloadCluster dev does not allow namespace platform; add it to spec.allowedNamespaces there
    observedGeneration: 1
    reason: NamespaceNotAllowed
    status: 'True'
    type: Stalled
  observedGeneration: 1
