# The instance type chooses the image with NVIDIA's drivers. The device plugin is yours to install.
apiVersion: eks.drover.dev/v1alpha1
kind: NodeGroup
metadata:
  name: gpu
  namespace: platform
spec:
  cluster: dev
  type: Managed
  instanceType: g5.xlarge
  minSize: 0
  maxSize: 4
  desiredCapacity: 1
  volumeSize: 200
  taints:
    - {key: nvidia.com/gpu, effect: NoSchedule}
