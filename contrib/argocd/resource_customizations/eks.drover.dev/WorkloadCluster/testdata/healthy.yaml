apiVersion: eks.drover.dev/v1alpha1
kind: WorkloadCluster
metadata:
  name: dev
  generation: 1
spec:
  allowedNamespaces:
  - platform
  region: eu-west-1
status:
  arn: arn:aws:eks:eu-west-1:111122223333:cluster/dev
  authenticationMode: CONFIG_MAP
  conditions:
  - lastTransitionTime: '2026-12-25T10:39:34Z'
    message: connected to arn:aws:eks:eu-west-1:111122223333:cluster/dev
    observedGeneration: 1
    reason: Connected
    status: 'True'
    type: Ready
  - lastTransitionTime: '2026-12-25T10:39:34Z'
    message: every section of aws-auth parses
    observedGeneration: 1
    reason: AwsAuthParses
    status: 'True'
    type: AwsAuthIntact
  observedGeneration: 1
  version: '1.34'
