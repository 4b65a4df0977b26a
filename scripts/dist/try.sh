#!/usr/bin/env bash
# The part of check.sh that sees only a copy of dist/.
set -euo pipefail
version=$1 platform=$2
say() { printf '\n== %s\n' "$1"; }

if command -v cargo rustc; then
  echo "error: Rust is on the PATH" >&2 && exit 1
fi
(cd dist && sha256sum --check SHA256SUMS)
for program in drover drover-sandbox; do
  tar -xzf "dist/$program-$version-$platform.tar.gz" -C bin --strip-components 1
  bash -n "bin/completions/$program.bash"
done
drover --version

say "The tutorial"
./run-tutorial.sh bin/tutorial.md

say "The packaged chart, and the plain manifest"
trap 'jobs -p | xargs -r kill; wait' EXIT
drover-sandbox up "$PWD/eks" >sandbox.log 2>&1 &
sandbox=$!
until [[ -f eks/env ]]; do
  kill -0 "$sandbox"
  sleep 0.2
done
# shellcheck source=/dev/null
source eks/admin-env
helm install drover "dist/drover-$version.tgz" --namespace drover-system --create-namespace
kubectl --kubeconfig eks/dev.kubeconfig apply -f dist/install.yaml
kubectl wait crd --all --for condition=Established
container() { kubectl "${@:2}" get deployment drover -n drover-system -o "jsonpath={.spec.template.spec.containers[0].$1}"; }
[[ $(container image) == */drover:$version && $(container image --kubeconfig eks/dev.kubeconfig) == "$(container image)" ]]
kubectl --kubeconfig eks/dev.kubeconfig delete -f dist/install.yaml --wait=false

say "The image's binary, in the image's files, with the chart's arguments and ServiceAccount"
mkdir layout && tar -xf "dist/drover-$version-$platform.oci.tar" -C layout
umoci raw unpack --rootless --image "layout:$version" root
role=$(drover iam-policy --cluster dev --node-role-arn arn:aws:iam::111122223333:role/nodes | drover-sandbox create-role eks eks-drover)
drover bootstrap --cluster dev --region "$AWS_REGION" --role-arn "$role"
kubectl config view --minify --flatten >root/kubeconfig
token=$(kubectl create token drover -n drover-system)
kubectl --kubeconfig root/kubeconfig config set-credentials pod --token "$token"
kubectl --kubeconfig root/kubeconfig config set-context --current --user pod
read -ra arguments <<<"$(container 'args[*]' | sed 's/0.0.0.0:8080/127.0.0.1:0/')"
(
  # shellcheck source=/dev/null
  source eks/eks-drover.env
  KUBECONFIG=/kubeconfig exec unshare --map-user 65532 --map-group 65532 --root root /usr/local/bin/drover "${arguments[@]}"
) 2>operator.log &
operator=$!

kubectl apply -f bin/examples/
kubectl wait drover --all -n platform --for condition=Ready --timeout 5m
kubectl delete nodegroup batch -n platform --timeout 5m
kubectl scale nodegroup workers -n platform --replicas 3
kubectl wait nodegroup workers -n platform --for 'jsonpath={.status.readyNodes}=3' --timeout 5m
# The sandbox fails if it saw a promise broken.
for process in "$operator" "$sandbox"; do
  kill "$process"
  wait "$process"
done
