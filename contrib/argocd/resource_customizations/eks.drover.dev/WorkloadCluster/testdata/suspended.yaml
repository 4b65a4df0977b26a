apiVersion: eks.drover.dev/v1alpha1
kind: WorkloadCluster
metadata:
  name: dev
  generation: 2
spec:
  allowedNamespaces:
  - platform
  region: eu-west-1
  suspend: true
status:
  arn: arn:aws:eks:eu-west-1:111122223333:cluster/dev
  authenticationMode: CONFIG_MAP
  conditions:
  - lastTransitionTime: '2026-12-25T10:39:40Z'
    message: nothing but repairs to access happens until spec.suspend is unset
    observedGeneration: 2
    reason: Suspended
    status: 'False'
    type: Ready
  - lastTransitionTime: '2026-12-25T10:39:34Z'
    message: every section of aws-auth parses
    observedGeneration: 2
    reason: AwsAuthParses
    status: 'True'
    type: AwsAuthIntact
  observedGeneration: 2
  version: '1.34'
