# shellcheck shell=bash
# Has the real StatefulSet controller replace the gateways' pods. There is no kubelet, so a pod stays Pending until
# `make_ready` writes its status. checks/chart.sh sources this.

: "${work:?}" "${chart:?}"
release_1=${RELEASE_1:-checks/kube/release-1}

# with_helm CHART [HELM FLAG...]
with_helm() {
  helm upgrade --install tickmesh "$@" >"$work/notes"
}

# without_cluster CHART [HELM FLAG...]: as Argo CD does it, with nothing for `lookup` to find.
without_cluster() {
  helm template tickmesh "$@" --namespace game | kubectl apply -f - >/dev/null
}

# uid_of ORDINAL
uid_of() {
  kubectl get pod "tickmesh-gateway-$1" --ignore-not-found -o 'jsonpath={.metadata.uid}'
}

# is_new ORDINAL OLD_UID
is_new() {
  local uid
  uid=$(uid_of "$1") && [[ -n $uid && $uid != "$2" ]]
}

# make_ready ORDINAL...: ready since long ago, so that release 1's minReadySeconds costs no time.
make_ready() {
  local ordinal
  for ordinal; do
    await 30 is_new "$ordinal" ""
    kubectl patch pod "tickmesh-gateway-$ordinal" --subresource status --type merge --patch '{"status": {
      "phase": "Running",
      "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}]}}' >/dev/null
  done
}

# has_seen READY: whether the controller has acted on the latest spec, with that many pods ready.
has_seen() {
  kubectl get statefulset tickmesh-gateway -o json | jq -e --argjson ready "$1" '
    .status.observedGeneration == .metadata.generation and (.status.readyReplicas // 0) == $ready'
}

# expect_policy POLICY
expect_policy() {
  [[ $(kubectl get statefulset tickmesh-gateway -o 'jsonpath={.spec.podManagementPolicy}') == "$1" ]] ||
    fail "the gateways are not $1"
}

addresses() {
  kubectl get service tickmesh-gateway-{0,1} -o json | jq -c '.items[] | [.metadata.uid, .spec]'
}

# set_finalizers ORDINAL JSON
set_finalizers() {
  kubectl patch pod "tickmesh-gateway-$1" --type merge --patch "{\"metadata\": {\"finalizers\": $2}}" >/dev/null
}

# are_stopping NAMES
are_stopping() {
  [[ $(kubectl get pods -o 'jsonpath={.items[?(@.metadata.deletionTimestamp)].metadata.name}') == "$1" ]]
}

# rolls COMMAND...: it must replace gateway 1, and gateway 0 only once that is ready, behind the same Services.
rolls() {
  local before ordinal uid
  before=$(addresses)
  await 30 has_seen 2
  # A finalizer stands in for the time that a drain takes. A pod that goes at once may come back in its old revision.
  for ordinal in 0 1; do set_finalizers "$ordinal" '["example.com/drain"]'; done
  "$@"
  for ordinal in 1 0; do
    await 30 are_stopping "tickmesh-gateway-$ordinal" || fail "gateway $ordinal does not stop, or not alone, on: $*"
    uid=$(uid_of "$ordinal")
    set_finalizers "$ordinal" null
    await 30 is_new "$ordinal" "$uid"
    await 30 has_seen 1
    are_stopping "" || fail "a gateway stopped before gateway $ordinal was ready again, on: $*"
    make_ready "$ordinal"
  done
  await 30 has_seen 2
  [[ $(addresses) == "$before" ]] || fail "a gateway's Service changed on: $*"
}

# adopts COMMAND...: after the manual's delete, it must make the StatefulSet again around the running pods.
adopts() {
  local before
  before=$(uid_of 0 && uid_of 1 && addresses)
  kubectl delete statefulset tickmesh-gateway --cascade=orphan --timeout 60s >/dev/null
  "$@"
  await 30 has_seen 2
  [[ $(uid_of 0 && uid_of 1 && addresses) == "$before" ]] || fail "a gateway's pod or Service changed on: $*"
}

replaces_independently() {
  local second
  second=$(uid_of 1)
  kubectl delete pod tickmesh-gateway-0 >/dev/null
  await 30 is_new 0 ""
  kubectl delete pod tickmesh-gateway-1 >/dev/null
  await 15 is_new 1 "$second" || fail "gateway 1 is not replaced while gateway 0 is Pending"
  make_ready 0 1
  await 30 has_seen 2
}

remove_world() {
  if helm status tickmesh &>/dev/null; then helm uninstall tickmesh >/dev/null; fi
  kubectl delete statefulsets,deployments,services --all >/dev/null
  kubectl wait --for delete pods --all --timeout 60s >/dev/null
}

check_gateways() {
  local second parallel=(--set gateway.podManagementPolicy=Parallel)
  start kube-controller-manager kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false \
    --secure-port 0 --controllers statefulset,garbagecollector,serviceaccount
  await 60 kubectl get serviceaccount default

  with_helm "$chart"
  make_ready 0 1
  replaces_independently
  rolls with_helm "$chart" --set image.tag=next
  echo "ok: a new install replaces lost gateways independently, and upgrades them in turn"

  kubectl delete pod tickmesh-gateway-0 >/dev/null
  await 30 has_seen 1
  second=$(uid_of 1)
  with_helm "$chart" --set image.tag=later
  await 30 is_new 1 "$second"
  echo "ok: as the manual warns, an upgrade stops gateway 1 while gateway 0 is down"
  remove_world

  with_helm "$release_1"
  make_ready 0 1
  rolls with_helm "$chart" --reuse-values
  grep -q -- --cascade=orphan "$work/notes" || fail "the notes do not say how to switch to Parallel"
  refused --cascade=orphan with_helm "$chart" "${parallel[@]}"
  adopts with_helm "$chart" "${parallel[@]}"
  replaces_independently
  adopts helm rollback tickmesh 2 >/dev/null
  expect_policy OrderedReady
  with_helm "$chart" --set gateway.web.enabled=true --server-side=true --force-conflicts
  [[ $(kubectl get service tickmesh-gateway-0 -o 'jsonpath={.spec.ports[*].protocol}') == "UDP TCP UDP" ]] ||
    fail "turning the web side on did not give a Service both of its ports"
  echo "ok: Helm upgrades release 1, switches it to Parallel and back, and keeps its Services"
  remove_world

  without_cluster "$release_1"
  make_ready 0 1
  rolls without_cluster "$chart"
  adopts without_cluster "$chart" "${parallel[@]}"
  replaces_independently
  echo "ok: so do manifests that were rendered without a cluster"
}
