#!/usr/bin/env bash
# Shows the main job on a local EKS, or with FLEET set, patching three clusters. With --stay, it then stays up until
# interrupted. Run it with `make demo`.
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
in_cluster() { kubectl --kubeconfig "$dir/$1.kubeconfig" "${@:2}"; }
dev() { in_cluster dev "$@"; }
show_dev() { printf '$ kubectl %s   # in dev\n' "$*" && dev "$@"; }
await() { kubectl wait nodegroup "$1" -n platform --for "jsonpath=$2" --timeout 8m >/dev/null; }
await_reason() { await "$1" "{.status.conditions[?(@.type==\"Ready\")].reason}=$2"; }

others=()
[[ -z ${FLEET:-} ]] || others=(staging prod)

say "Starting a local EKS: real Kubernetes API servers, simulated AWS"
# Each has a process group of its own, so that Ctrl-C reaches only this script, which stops them in order.
set -m
drover-sandbox up "$dir" "${others[@]/#/--cluster=}" >"$dir/sandbox.log" 2>&1 &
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
role=$(drover iam-policy --cluster dev "${others[@]/#/--cluster=}" --node-role-arn arn:aws:iam::111122223333:role/nodes |
  drover-sandbox create-role "$dir" eks-drover)
for cluster in dev "${others[@]}"; do
  show drover bootstrap --cluster "$cluster" --region "$AWS_REGION" --role-arn "$role"
done
scripts/chart-kubeconfig.sh default "$dir/service-account.kubeconfig"
kubectl wait crd --all --for condition=Established >/dev/null
set -m
(
  # shellcheck source=/dev/null
  source "$dir/eks-drover.env"
  KUBECONFIG=$dir/service-account.kubeconfig exec drover run --metrics-address 127.0.0.1:0 --sweep-interval 10s \
    --lease-duration 2m
) 2>"$dir/operator.log" &
operator=$!
set +m

if [[ -n ${FLEET:-} ]]; then
  source scripts/demo/fleet.sh
else
  source scripts/demo/one-cluster.sh
fi

if [[ ${1:-} == --stay ]]; then
  say "Staying up until Ctrl-C. In another terminal:"
  echo "  source $dir/env && export PATH=$(dirname "$(command -v kubectl)"):$(dirname "$(command -v drover)"):\$PATH"
  echo "  kubectl get drover -A"
  echo "  kubectl --kubeconfig $dir/dev.kubeconfig get nodes"
  trap 'exit 0' INT TERM
  wait "$operator"
fi
