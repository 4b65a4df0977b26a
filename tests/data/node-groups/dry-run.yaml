# Blocks in the form that `eksctl create nodegroup --dry-run` prints, with every default and empty value written out.

Managed:
  amiFamily: AmazonLinux2023
  desiredCapacity: 2
  disableIMDSv1: true
  disablePodIMDS: false
  iam: &iam
    withAddonPolicies:
      albIngress: false
      appMesh: null
      appMeshPreview: null
      autoScaler: false
      awsLoadBalancerController: false
      certManager: false
      cloudWatch: false
      ebs: false
      efs: false
      externalDNS: false
      fsx: false
      imageBuilder: false
      xRay: false
  instanceSelector: {}
  instanceType: m5.large
  labels: {alpha.eksctl.io/cluster-name: dev, alpha.eksctl.io/nodegroup-name: workers}
  maxSize: 2
  minSize: 2
  name: workers
  privateNetworking: false
  releaseVersion: ""
  securityGroups: {withLocal: null, withShared: null}
  ssh: {allow: false, enableSsm: false, publicKeyPath: ""}
  tags: {alpha.eksctl.io/nodegroup-name: workers, alpha.eksctl.io/nodegroup-type: managed}
  volumeIOPS: 3000
  volumeSize: 80
  volumeThroughput: 125
  volumeType: gp3

SelfManaged:
  amiFamily: AmazonLinux2023
  containerRuntime: containerd
  disableIMDSv1: true
  disablePodIMDS: false
  iam: *iam
  instanceSelector: {}
  instanceType: m5.large
  labels: {alpha.eksctl.io/cluster-name: dev, alpha.eksctl.io/nodegroup-name: workers}
  name: workers
  privateNetworking: false
  securityGroups: {withLocal: true, withShared: true}
  ssh: {allow: false}
  volumeIOPS: 3000
  volumeSize: 80
  volumeThroughput: 125
  volumeType: gp3
