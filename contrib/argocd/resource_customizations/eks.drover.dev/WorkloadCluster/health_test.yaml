tests:
- healthStatus:
    status: Healthy
    message: connected to arn:aws:eks:eu-west-1:111122223333:cluster/dev
  inputPath: testdata/healthy.yaml
- healthStatus:
    status: Progressing
    message: cluster dev does not answer at https://127.0.0.1:35831 (tls handshake eof); check Drover's route to
      it, its security groups and its endpoint access
  inputPath: testdata/progressing.yaml
- healthStatus:
    status: Degraded
    message: EKS has no cluster typo in eu-west-1 of account 111122223333; correct spec.name, spec.region or spec.assumeRole
  inputPath: testdata/degraded.yaml
- healthStatus:
    status: Suspended
    message: nothing but repairs to access happens until spec.suspend is unset
  inputPath: testdata/suspended.yaml
- healthStatus:
    status: Progressing
    message: waiting for Drover to see this generation
  inputPath: testdata/outdated.yaml
