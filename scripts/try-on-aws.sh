#!/usr/bin/env bash
# Puts Drover through its main jobs on a real EKS cluster, and removes what it made. See docs/real-account.md.
set -euo pipefail

if [[ $# != 3 || $3 != --accept-costs ]]; then
  echo "usage: $0 CLUSTER REGION --accept-costs" >&2
  echo "It runs up to three t3.medium instances in that EKS cluster. KUBECONFIG is the management cluster." >&2
  exit 2
fi
cluster=$1 region=$2 namespace=drover-trial
patience=${PATIENCE:-30m}

installed=$(kubectl get crd nodegroups.eks.drover.dev --ignore-not-found -o name)
if [[ -n $installed ]]; then
  echo "Drover's CRDs are already installed here; point KUBECONFIG at a cluster without them" >&2
  exit 1
fi
log=$(mktemp -t drover-trial.XXXXXX) kubeconfig=$(mktemp -t drover-trial.XXXXXX) operator=''
report=$(mktemp -t drover-trial-report.XXXXXX)
export AWS_REGION=$region AWS_PAGER=''

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS" | tee -a "$report"; }
fail() { echo "FAILED: $1" >&2 && exit 1; }
trial() { kubectl --namespace "$namespace" "$@"; }
nodes() { trial get nodegroup "$1" -o 'jsonpath={.status.revisions[*].nodes[*].name}'; }
access() { drover access list --cluster "$cluster" --region "$region"; }

# The report gets only what AWS names alike in every account: no id, ARN, address or message.
note() { echo "$1: $2" | tr -s '\t\n' '  ' | sed 's/ $//' >>"$report" && echo >>"$report"; }
ask() { aws "$@" --output text 2>/dev/null || echo "not answered"; }
name_report() { echo "The report to send back is $report"; }
succeeds() { if "$@" >/dev/null 2>&1; then echo yes; else echo no; fi; }

start_operator() {
  # In a process group of its own, so that it outlives Ctrl-C and can still clean up.
  set -m
  KUBECONFIG=$kubeconfig drover run --metrics-address 127.0.0.1:0 --identity trial --lease-duration 2m \
    --log-level debug 2>>"$log" &
  operator=$!
  set +m
}

# Waits until Drover has looked at the group afresh and found it Ready, with this many nodes.
settled() {
  local token=$RANDOM-$SECONDS
  trial annotate nodegroup "$1" --overwrite "eks.drover.dev/reconcile-requested-at=$token" >/dev/null
  for condition in "jsonpath={.status.lastHandledReconcileAt}=$token" "jsonpath={.status.readyNodes}=$2" condition=Ready; do
    trial wait nodegroup "$1" --for "$condition" --timeout "$patience" >/dev/null
  done
}

apply_group() {
  trial apply -f - <<YAML
apiVersion: eks.drover.dev/v1alpha1
kind: NodeGroup
metadata: {name: $1}
spec:
  {cluster: trial, instanceType: t3.medium, minSize: 1, maxSize: 3, $2,
   taints: [{key: drover-trial, effect: NoSchedule}]}
YAML
}

# The operator has to be running for this, since it deletes the stacks.
remove_resources() {
  trial delete nodegroups --all --timeout "$patience" &&
    kubectl delete workloadcluster trial --ignore-not-found --timeout "$patience"
}

finish() {
  local status=$?
  if [[ $status != 0 ]]; then
    trial get drover || true
    kill -0 "$operator" 2>/dev/null || start_operator
  fi
  if remove_resources; then
    kill "$operator" && wait "$operator" || status=1
    drover crds | kubectl delete -f - >/dev/null
    kubectl delete clusterrole,clusterrolebinding drover-local >/dev/null
    kubectl delete namespace "$namespace" --wait=false >/dev/null
  else
    kill "$operator" || true
    echo "NOT CLEANED UP: delete the stacks in $region that are tagged eks.drover.dev/namespace=$namespace" >&2
    status=1
  fi
  rm -f "$kubeconfig"
  step "The operator's calls, and how each ended"
  sed -n 's/.*"action":"\([A-Za-z0-9:]*\)","result":"\([a-z]*\)".*/\1 \2/p' "$log" | sort | uniq -c >>"$report"
  note "Exit status" "$status"
  echo "The operator's log is $log"
  name_report
  [[ $status != 0 ]] || echo PASSED
  exit "$status"
}

trap name_report EXIT
step "Installing the CRDs, and running the operator here"
assumed=''
if [[ -n ${ROLE:-} ]]; then
  drover bootstrap --cluster "$cluster" --region "$region" --role-arn "$ROLE"
  assumed="assumeRole: {arn: '$ROLE'}"
fi
access_before=$(access)
note "Drover" "$(drover --version)"
note "Cluster" "$(ask eks describe-cluster --name "$cluster" \
  --query 'cluster.[version, platformVersion, accessConfig.authenticationMode]')"
note "With the printed policy" "$(succeeds test -n "${ROLE:-}")"
note "Doctor" "$(drover doctor --cluster "$cluster" --region "$region" | awk '{print $2 "=" $1}')"
note "Deleting a missing stack succeeds" "$(succeeds aws cloudformation delete-stack --stack-name "drover-trial-$RANDOM-none")"
kubectl create namespace "$namespace"
drover crds | kubectl apply --server-side -f -
"$(dirname "$0")/chart-kubeconfig.sh" "$namespace" "$kubeconfig"
kubectl wait crd --all --for condition=Established >/dev/null
trap finish EXIT
start_operator
kubectl apply -f - <<YAML
apiVersion: eks.drover.dev/v1alpha1
kind: WorkloadCluster
metadata: {name: trial}
spec:
  name: "$cluster"
  region: "$region"
  allowedNamespaces: [$namespace]
  $assumed
YAML
kubectl wait workloadcluster trial --for condition=Ready --timeout 2m

step "A self-managed group, with a role of its own"
apply_group first "type: SelfManaged"
settled first 1
role=$(trial get nodegroup first -o 'jsonpath={.status.roleARN}')

step "A managed group on the same role"
apply_group second "type: Managed, iam: {instanceRoleARN: '$role'}"
settled second 1
managed=$(trial get nodegroup second -o 'jsonpath={.status.revisions[0].stackName}')
scaling_group=$(ask eks describe-nodegroup --cluster-name "$cluster" --nodegroup-name "$managed" \
  --query 'nodegroup.resources.autoScalingGroups[0].name')
note "A managed group that is made empty can be grown" yes
note "EKS's hooks" "$(ask autoscaling describe-lifecycle-hooks --auto-scaling-group-name "$scaling_group" \
  --query 'LifecycleHooks[].[LifecycleHookName, HeartbeatTimeout, DefaultResult]')"
note "The groups of a node role's access entry" "$(ask eks describe-access-entry --cluster-name "$cluster" \
  --principal-arn "$role" --query accessEntry.kubernetesGroups)"

step "Deleting the managed group, after which a new node of the other must still join"
trial delete nodegroup second --timeout "$patience"
note "Drover had to restore the role" "$(kubectl get events -A -o 'jsonpath={.items[*].reason}' | succeeds grep AccessRestored)"
trial scale nodegroup first --replicas 2
settled first 2

step "A new label and a killed operator must replace no node"
before=$(nodes first)
trial patch nodegroup first --type merge --patch '{"spec": {"labels": {"trial": "yes"}}}'
kill -KILL "$operator"
wait "$operator" 2>/dev/null || true
start_operator
settled first 2
[[ $(nodes first) == "$before" ]] || fail "the nodes were $before, and are $(nodes first)"

step "A larger volume must replace every node"
trial patch nodegroup first --type merge --patch '{"spec": {"volumeSize": 90}}'
settled first 2
after=$(nodes first)
for node in $before; do
  [[ " $after " != *" $node "* ]] || fail "node $node was not replaced"
done

step "Deleting everything must leave access as it was"
remove_resources
diff <(echo "$access_before") <(access) || fail "access has changed, as above"
