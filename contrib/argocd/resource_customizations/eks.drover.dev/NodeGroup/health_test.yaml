tests:
- healthStatus:
    status: Healthy
    message: 1 of 1 nodes are Ready
  inputPath: testdata/healthy.yaml
- healthStatus:
    status: Progressing
    message: cluster dev does not answer at https://127.0.0.1:35831 (tls handshake eof); check Drover's route to
      it, its security groups and its endpoint access
  inputPath: testdata/progressing.yaml
- healthStatus:
    status: Degraded
    message: WorkloadCluster dev does not allow namespace platform; add it to spec.allowedNamespaces there
  inputPath: testdata/degraded.yaml
- healthStatus:
    status: Suspended
    message: nothing changes until spec.suspend of WorkloadCluster dev is unset
  inputPath: testdata/suspended.yaml
- healthStatus:
    status: Progressing
    message: waiting for Drover to see this generation
  inputPath: testdata/outdated.yaml
- healthStatus:
    status: Progressing
    message: the roll is paused
  inputPath: testdata/paused.yaml
- healthStatus:
    status: Degraded
    message: 0 of 1 nodes are usable
  inputPath: testdata/paused_unavailable.yaml
- healthStatus:
    status: Progressing
    message: 0 of 1 nodes are usable
  inputPath: testdata/starting.yaml
- healthStatus:
    status: Healthy
    message: 1 of 2 nodes are Ready
  inputPath: testdata/growing.yaml
- healthStatus:
    status: Healthy
    message: the roll waits for its window
  inputPath: testdata/window.yaml
- healthStatus:
    status: Healthy
    message: the roll waits for a freeze to end
  inputPath: testdata/frozen.yaml
- healthStatus:
    status: Healthy
    message: the release soaks in staging
  inputPath: testdata/promotion.yaml
- healthStatus:
    status: Progressing
    message: the canary soaks
  inputPath: testdata/soaking.yaml
- healthStatus:
    status: Degraded
    message: 0 of 1 nodes are usable
  inputPath: testdata/frozen_unavailable.yaml
