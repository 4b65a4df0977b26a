tests:
- healthStatus:
    status: Healthy
    message: arn:aws:iam::111122223333:role/team can sign in
  inputPath: testdata/healthy.yaml
- healthStatus:
    status: Progressing
    message: cluster dev does not answer at https://127.0.0.1:35831 (Connection reset by peer (os error 104)); check
      Drover's route to it, its security groups and its endpoint access
  inputPath: testdata/progressing.yaml
- healthStatus:
    status: Degraded
    message: WorkloadCluster dev does not allow namespace platform; add it to spec.allowedNamespaces there
  inputPath: testdata/degraded.yaml
- healthStatus:
    status: Suspended
    message: nothing changes until spec.suspend of WorkloadCluster dev is unset
  inputPath: testdata/suspended.yaml
