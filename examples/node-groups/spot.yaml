# Spot instances of several types, so that one pool running dry does not empty the group.
apiVersion: eks.drover.dev/v1alpha1
kind: NodeGroup
metadata:
  name: spot
  namespace: platform
spec:
  cluster: dev
  type: Managed
  spot: true
  instanceTypes: [m6i.large, m5.large, m5a.large]
  minSize: 1
  maxSize: 10
