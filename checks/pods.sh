#!/usr/bin/env bash
# Installs the chart on real pods, upgrades and scales it under bots, and cuts over to a mounted level with TLS.
# Usage, as root: checks/pods.sh BINARY. It needs no registry, and keeps its logs only if it fails or KEEP is set.
set -euo pipefail
[[ -f ${1:-} && -x $1 ]] || { echo "usage: $0 TICKMESH_BINARY" >&2 && exit 2; }
binary=$(realpath "$1")
script=$(realpath "$0")
cd "$(dirname "$script")/.."
work=${PODS_WORK:-$(mktemp -d)}
# shellcheck source=checks/kube/apiserver.sh
source checks/kube/apiserver.sh
# shellcheck source=checks/kube/node.sh
source checks/kube/node.sh
bots=20

is_unshared() {
  [[ $(readlink "/proc/$1/ns/user") != "$(readlink /proc/self/ns/user)" ]]
}

# Runs this script again in new namespaces. `unshare --map-root-user` maps one user, and pods need more.
run_unshared() {
  local status=0
  trap 'rm -rf "$work"' EXIT
  ((EUID == 0)) || fail "run it as root"
  need buildah cc containerd coredns ctr curl etcd helm initdb ip jq kube-apiserver kube-controller-manager \
    kube-proxy kube-scheduler kubectl kubelet nft openssl pg_isready postgres python3 runc setpriv sysctl unshare
  [[ -z $(find /sys/fs/cgroup -maxdepth 2 -name 'kubepods*') ]] || fail "this machine already has a kubelet's cgroups"
  trap - EXIT
  mkfifo "$work/mapped"
  # shellcheck disable=SC2016
  PODS_WORK=$work unshare --user --net --mount sh -c 'read -r _ <"$PODS_WORK/mapped" && exec "$@"' - \
    "$script" "$binary" &
  child=$!
  trap 'kill "$child" 2>/dev/null && wait "$child"; echo "logs are in $work"' EXIT
  await 10 is_unshared "$child" || fail "the machine refused new namespaces"
  echo "0 0 65536" >"/proc/$child/gid_map"
  echo "0 0 65536" >"/proc/$child/uid_map"
  echo >"$work/mapped"
  wait "$child" || status=$?
  trap - EXIT
  if ((status == 0)) && [[ -z ${KEEP:-} ]]; then rm -rf "$work"; else echo "logs are in $work"; fi
  exit "$status"
}

finish() {
  local status=$?
  set +e
  [[ ! -d /var/log/pods ]] || cp -r /var/log/pods "$work/pod-logs"
  if ((status != 0)) && [[ -f $KUBECONFIG ]]; then
    kubectl get events,pods --request-timeout 10s | tail -n 40
  fi
  stop_node || status=1
  exit "$status"
}

# Runs the Dockerfile's last stage, on a base that holds this machine's shell and libraries.
build_images() {
  local tag
  mkdir -p "$work/base" "$work/built/empty" "$work/built/src/target/release"
  cp "$binary" "$work/built/src/target/release/tickmesh"
  { echo /bin/sh && ldd /bin/sh "$binary" | grep -oP '\s\K/\S+'; } | sort -u | xargs cp -L --parents -t "$work/base"
  image_of_folder base "$work/base" 'ENV PATH=/usr/local/bin'
  for tag in old new; do
    build bud --pull-never --build-arg BASE=localhost/base --build-context "build=$work/built" --label "tag=$tag" \
      -t "localhost/tickmesh:$tag" -f deploy/Dockerfile "$work/base"
    import_image "tickmesh:$tag"
  done
}

start_postgres() {
  local as_nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups env -C /) data=/var/lib/postgres
  install -d -o 65534 "$data"
  "${as_nobody[@]}" initdb --username tickmesh --auth trust "$data" >"$work/initdb.log"
  echo "host all all 10.244.0.0/24 trust" >>"$data/pg_hba.conf"
  start postgres "${as_nobody[@]}" postgres -D "$data" -h "$node_ip" -k "$data"
  await 60 pg_isready --host "$node_ip"
}

release() {
  start helm helm upgrade --install tickmesh deploy/helm/tickmesh --reset-then-reuse-values --wait --timeout 4m "$@"
  wait $! || fail "$(tail -n 5 "$work/helm.log")"
}

# is_settled TAG PODS: unlike `helm --wait`, this also waits for old pods to go.
is_settled() {
  kubectl get statefulset tickmesh-gateway -o json | jq -e '.status.availableReplicas == .spec.replicas' || return
  kubectl get pods -o json | jq -e --arg image "localhost/tickmesh:$1" --argjson pods "$2" '
    .items | length == $pods and all(.spec.containers[0].image == $image and .metadata.deletionTimestamp == null
                                     and .status.containerStatuses[0].ready)'
}

# all_bots_at COMPONENT GAUGE: whether the gauge, added up over the component's pods, counts every bot.
all_bots_at() {
  kubectl get pods -l "app.kubernetes.io/component=$1" -o json |
    jq -r '"http://\(.items[].status.podIP):7780/metrics"' | xargs curl -sS --noproxy '*' --max-time 5 |
    awk -v name="$2" -v bots="$bots" '$1 ~ "^" name "([{]|$)" { sum += $NF } END { print sum; exit sum != bots }'
}

all_bots_play() {
  all_bots_at gateway tickmesh_gateway_clients && all_bots_at zone tickmesh_zone_players
}

# play NAME FLAG...: becomes the bots, on the players' host.
play() {
  exec ip netns exec players "$binary" bots --count "$bots" --json "${@:2}" >"$work/$1.json"
}

# expect NAME FILTER
expect() {
  jq -c '{connected, disconnects, resumes, snaps, corrections, handoffs, max_snapshot_gap_ms}' "$work/$1.json"
  jq -e ".connected == $bots and .disconnects == 0 and $2" "$work/$1.json" >/dev/null ||
    fail "$1: expected $bots bots, no disconnect and $2"
  [[ $(kubectl get pods -o json | jq '[.items[].status.containerStatuses[].restartCount] | add') == 0 ]] ||
    fail "$1: a container restarted"
}

install_chart() {
  TICKMESH_API_KEY=$(openssl rand -hex 16)
  export TICKMESH_API_KEY
  kubectl create secret generic tickmesh --from-literal "secret=$(openssl rand -hex 32)" \
    --from-literal "api-key=$TICKMESH_API_KEY" \
    --from-literal "database=postgres://tickmesh@$node_ip/postgres" >/dev/null
  # The defaults, but for the image and for CPU requests that fit a small machine.
  release --set image.repository=localhost/tickmesh,image.tag=old,image.pullPolicy=Never \
    --set={control,zone,gateway}.resources.requests.cpu=100m
  await 120 is_settled old 6
  [[ $(kubectl get statefulset tickmesh-gateway -o 'jsonpath={.spec.podManagementPolicy}') == Parallel ]] ||
    fail "the gateways of a new install are not Parallel"
  control=$(kubectl get service tickmesh-control -o 'jsonpath={.spec.clusterIP}')
  # shellcheck disable=SC2016
  kubectl exec deploy/tickmesh-zone -- /bin/sh -c 'set -- /var/cache/tickmesh/*.mesh; test -s "$1"' ||
    fail "a zone server cached no navigation mesh"
  echo "ok: installed"
}

# under_bots CHANGE
under_bots() {
  local began player
  start bots play "$1" --control "http://$control:7700" --duration 15m --name "$1"
  player=$!
  await 60 all_bots_play
  began=$SECONDS
  "$1"
  echo "$1 took $((SECONDS - began)) s"
  # A bot that is cut off may not have given up yet.
  await 30 all_bots_play
  kill "$player"
  wait "$player" || fail "the bots: $(tail -n 5 "$work/bots.log")"
  # Every gateway stopped, so every bot must have moved. A snap would be a zone that was recovered, not migrated.
  expect "$1" ".resumes >= $bots and .snaps == 0"
}

upgrade() {
  release --set image.tag=new
  await 120 is_settled new 6
}

scale() {
  release --set zone.replicas=3 --set-json 'gateway.addresses=[{"port":30777},{"port":30778},{"port":30779}]'
  await 120 is_settled new 8
  release --set zone.replicas=2,gateway.replicas=2
  await 120 is_settled new 6
}

cut_over() {
  local name=tickmesh-control.game.svc
  printf 'v %s\n' '-60 0 -60' '-60 0 60' '60 0 60' '60 0 -60' >"$work/yard.obj"
  printf 'f %s\n' '1 2 3' '1 3 4' >>"$work/yard.obj"
  kubectl create configmap level --from-file "$work/yard.obj" >/dev/null
  openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=check -keyout "$work/ca.key" -out "$work/ca.crt" 2>/dev/null
  openssl req -x509 -newkey rsa:2048 -nodes -subj "/CN=$name" -keyout "$work/tls.key" -out "$work/tls.crt" \
    -CA "$work/ca.crt" -CAkey "$work/ca.key" -addext "subjectAltName=DNS:$name" -addext basicConstraints=CA:FALSE \
    2>/dev/null
  kubectl create secret generic tickmesh-tls --from-file="$work"/{ca.crt,tls.crt,tls.key} >/dev/null

  kubectl exec deploy/tickmesh-control -- tickmesh admin --control http://127.0.0.1:7700 maintenance on >/dev/null
  kubectl exec deploy/tickmesh-control -- tickmesh admin --control http://127.0.0.1:7700 save >/dev/null
  release --set stopped=true
  kubectl wait --for delete pods --all --timeout 2m >/dev/null
  release --set stopped=false,tls.enabled=true,world.path=yard.obj,world.volume.configMap.name=level
  await 120 is_settled new 6
  kubectl exec deploy/tickmesh-control -- tickmesh admin --control https://127.0.0.1:7700 maintenance off >/dev/null
  echo "ok: cut over to a mounted level, with TLS"
  (TICKMESH_TLS_CA=$work/ca.crt TICKMESH_TLS_NAME=$name \
    play cut-over --control "https://$control:7700" --world "$work/yard.obj" --duration 10s)
  expect cut-over ".mean_distance_m > 0"
}

[[ -n ${PODS_WORK:-} ]] || run_unshared
[[ $(ip -o link | grep -c ',UP') == 0 ]] || fail "PODS_WORK is set, but this is not a new network namespace"
trap finish EXIT
isolate
start_node
start_postgres
build_images
install_chart
under_bots upgrade
under_bots scale
cut_over
echo "pods: passed in $SECONDS s"
