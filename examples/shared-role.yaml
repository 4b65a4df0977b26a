# Two groups on one role. Either can be deleted; the role stays authorised until the last has gone.
# The role is yours, so Drover's policy needs `drover iam-policy --node-role-arn` with its ARN.
apiVersion: eks.drover.dev/v1alpha1
kind: NodeGroup
metadata:
  name: workers
  namespace: platform
spec:
  cluster: dev
  type: SelfManaged
  instanceType: m6i.large
  minSize: 1
  maxSize: 5
  desiredCapacity: 2
  labels:
    node-role.kubernetes.io/worker: ""
  iam:
    instanceRoleARN: arn:aws:iam::111122223333:role/nodes
---
apiVersion: eks.drover.dev/v1alpha1
kind: NodeGroup
metadata:
  name: batch
  namespace: platform
spec:
  cluster: dev
  type: SelfManaged
  instanceType: m7g.large
  minSize: 1
  maxSize: 10
  labels:
    node-role.kubernetes.io/batch: ""
  taints:
    - {key: dedicated, value: batch, effect: NoSchedule}
  iam:
    instanceRoleARN: arn:aws:iam::111122223333:role/nodes
