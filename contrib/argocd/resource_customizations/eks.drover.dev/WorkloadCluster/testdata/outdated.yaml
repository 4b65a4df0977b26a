apiVersion: eks.drover.dev/v1alpha1
kind: WorkloadCluster
metadata:
  name: dev
  generation: 4
spec:
  allowedNamespaces:
  - platform
  region: eu-west-1
  suspend: false
status:
  arn: arn:aws:eks:eu-west-1:111122223333:cluster/dev
  authenticationMode: CONFIG_MAP
  conditions:
  - lastTransitionTime: '2026-12-25T10:39:45Z'
    message: connected to arn:aws:eks:eu-west-1:111122223333:cluster/dev
    observedGeneration: 3
    reason: Connected
    status: 'True'
    type: Ready
  - lastTransitionTime: '2026-12-25T10:39:34Z'
    message: every section of aws-auth parses
    observedGeneration: 3
    reason: AwsAuthParses
    status: 'True'
    type: AwsAuthIntact
  observedGeneration: 3
  version: '1.34'
