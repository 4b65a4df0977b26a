# The instance type chooses the Arm image.
apiVersion: eks.drover.dev/v1alpha1
kind: NodeGroup
metadata:
  name: arm
  namespace: platform
spec:
  cluster: dev
  type: Managed
  instanceType: m7g.large
  minSize: 1
  maxSize: 5
