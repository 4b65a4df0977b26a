# One On-Demand node, and Spot instances for three quarters of the rest.
apiVersion: eks.drover.dev/v1alpha1
kind: NodeGroup
metadata:
  name: mixed
  namespace: platform
spec:
  cluster: dev
  type: SelfManaged
  minSize: 1
  maxSize: 10
  instancesDistribution:
    instanceTypes: [m6i.large, m5.large]
    onDemandBaseCapacity: 1
    onDemandPercentageAboveBaseCapacity: 25
    spotAllocationStrategy: price-capacity-optimized
