#!/usr/bin/env bash
# Shows the main job on a local EKS. With --stay, it then stays up until interrupted. Run it with `make demo`.
set -euo pipefail
cd "$(dirname "$0")/.."

dir=$(mktemp -d)
sandbox='' operator=''
stop() {
  local status=$?
  [[ $status == 0 || ! -f $dir/operator.log ]] || tail -n 20 "$dir/operator.log" >&2
  [[ -z $operator ]] || { kill "$operator" && wait "$operator"; } || status=1
  # The sandbox fails if it saw a promise broken.
  [[ -z $sandbox ]] || { kill "$sandbox" && wait "$sandbox"; } || { status=1 && cat "$dir/sandbox.log" >&2; }
  rm -rf "$dir"
  exit "$status"
}
trap stop EXIT

say() { printf '\n== %s\n' "$1"; }
show() { printf '$ %s\n' "$*" && "$@"; }
dev() { kubectl --kubeconfig "$dir/dev.kubeconfig" "$@"; }
show_dev() { printf '$ kubectl %s   # in dev\n' "$*" && dev "$@"; }
show_roles() { show_dev get configmap aws-auth -n kube-system -o 'jsonpath={.data.mapRoles}'; }
use_release() {
  local patch="{\"spec\": {\"releaseVersion\": \"$1\"}}"
  echo "\$ kubectl patch nodegroup workers -n platform --type merge -p '$patch'"
  kubectl patch nodegroup workers -n platform --type merge -p "$patch"
}

say "Starting a local EKS: real Kubernetes API servers, simulated AWS"
# Each has a process group of its own, so that Ctrl-C reaches only this script, which stops them in order.
set -m
drover-sandbox up "$dir" >"$dir/sandbox.log" 2>&1 &
sandbox=$!
set +m
until [[ -f $dir/env ]]; do
  kill -0 "$sandbox"
  sleep 0.2
done
# shellcheck source=/dev/null
source "$dir/env"

say "Starting the operator, with the printed IAM policy, the chart's RBAC and bootstrap's RBAC"
drover crds | kubectl apply --server-side -f -
kubectl wait crd --all --for condition=Established >/dev/null
role=$(drover iam-policy --cluster dev --node-role-arn arn:aws:iam::111122223333:role/nodes |
  drover-sandbox create-role "$dir" eks-drover)
show drover bootstrap --cluster dev --region "$AWS_REGION" --role-arn "$role"
scripts/chart-kubeconfig.sh default "$dir/service-account.kubeconfig"
set -m
(
  # shellcheck source=/dev/null
  source "$dir/eks-drover.env"
  KUBECONFIG=$dir/service-account.kubeconfig exec drover run --metrics-address 127.0.0.1:0
) 2>"$dir/operator.log" &
operator=$!
set +m

say "Two node groups that share a role"
show kubectl apply -f examples/
kubectl wait drover --all -n platform --for condition=Ready --timeout 3m >/dev/null
show kubectl get nodegroups -n platform
show_dev get nodes
show_roles

say "Deleting one of them"
show kubectl delete nodegroup batch -n platform --timeout 3m

say "The other keeps its role: a new node can still join"
show kubectl scale nodegroup workers -n platform --replicas 3
kubectl wait nodegroup workers -n platform --for 'jsonpath={.status.readyNodes}=3' --timeout 3m >/dev/null
kubectl wait nodegroup workers -n platform --for condition=Ready --timeout 3m >/dev/null
show kubectl get nodegroups -n platform
show_dev get nodes
show_roles

say "An application, and a new node image on which its pods crash"
show_dev create deployment shop --image shop --replicas 3
dev wait deployment shop --for 'jsonpath={.status.readyReplicas}=3' --timeout 3m >/dev/null
good=$(kubectl get nodegroup workers -n platform -o 'jsonpath={.status.revisions[0].releaseVersion}')
bad=$(drover-sandbox publish-image "$dir" --flaw crash-pods)
use_release "$bad"

say "Drover tries one node's pods on it, puts them back, and refuses to finish the roll"
kubectl wait nodegroup workers -n platform --for condition=Stalled --timeout 3m >/dev/null
dev wait deployment shop --for 'jsonpath={.status.readyReplicas}=3' --timeout 3m >/dev/null
show drover status workers -n platform
show_dev get deployment shop

say "Reverting the edit removes the new node"
use_release "$good"
kubectl wait nodegroup workers -n platform --for condition=Ready --timeout 3m >/dev/null
show kubectl get nodegroups -n platform

if [[ ${1:-} == --stay ]]; then
  say "Staying up until Ctrl-C. In another terminal:"
  echo "  source $dir/env && export PATH=$(dirname "$(command -v kubectl)"):$(dirname "$(command -v drover)"):\$PATH"
  echo "  kubectl get drover -A"
  echo "  kubectl --kubeconfig $dir/dev.kubeconfig get nodes"
  trap 'exit 0' INT TERM
  wait "$operator"
fi
