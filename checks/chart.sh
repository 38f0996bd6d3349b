#!/usr/bin/env bash
# Lints the Helm chart and the protos, validates and upgrades the chart against a real kube-apiserver on loopback, and
# parses the Compose file. To replace the stand-ins, CRDS may name a file or folder of the Prometheus Operator's own
# CRDs, and RELEASE_1 the folder of release 1's chart.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
# shellcheck source=checks/kube/apiserver.sh
source checks/kube/apiserver.sh
trap 'stop_all; rm -rf "$work"' EXIT
need buf docker-compose etcd helm jq kube-apiserver kube-controller-manager kubectl openssl promtool python3
chart=deploy/helm/tickmesh
sets=checks/kube/values
# shellcheck source=checks/kube/gateways.sh
source checks/kube/gateways.sh

# validate CHART [HELM FLAG...]: leaves the objects, as the server would store them, in $work/objects.json.
# `helm install --dry-run=server` would not do: it accepts an invalid Service type.
validate() {
  helm template tickmesh "$@" --namespace game >"$work/objects.yaml" &&
    kubectl apply --dry-run=server --validate=strict --warnings-as-errors -o json -f "$work/objects.yaml" \
      >"$work/objects.json"
}

# holds CLAIM FILTER: the filter must give at least one value, and only true ones.
holds() {
  jq -e "def kind(k): .items[] | select(.kind == k);
         def pod(c): .items[].spec.template // empty | select(.spec.containers[0].name | test(c)) | .spec;
         [$2] | length > 0 and all" "$work/objects.json" >/dev/null || fail "not so: $1"
}

# refused MESSAGE COMMAND...
refused() {
  if "${@:2}" >"$work/refusal" 2>&1; then fail "accepted: ${*:2}"; fi
  grep -qF -- "$1" "$work/refusal" || fail "expected \"$1\" from ${*:2}, got: $(cat "$work/refusal")"
  echo "ok: refused with \"$1\""
}

# validate_broken TEMPLATE SED_SCRIPT
validate_broken() {
  rm -rf "$work/broken"
  cp -r "$chart" "$work/broken"
  sed -i "$2" "$work/broken/templates/$1"
  validate "$work/broken"
}

(cd proto && buf lint)
echo "ok: buf lint"

TICKMESH_SECRET=x TICKMESH_API_KEY=x POSTGRES_PASSWORD=x GRAFANA_PASSWORD=x \
  docker-compose -f deploy/compose/compose.yaml config --format json >"$work/objects.json"
holds "Compose publishes on loopback only" '.services[].ports[]? | .host_ip == "127.0.0.1"'
for folder in CACHE RECORDINGS; do
  holds "Compose's zone servers can write the image's TICKMESH_$folder" "
    any(.services.zone.volumes[]; .type == \"volume\" and .read_only != true
    and .target == \"$(sed -n "s/^ENV TICKMESH_$folder=//p" deploy/Dockerfile)\")"
done
jq -r '.services[].volumes[]? | select(.type == "bind").source' "$work/objects.json" | xargs -d '\n' ls -d >/dev/null
cp deploy/compose/prometheus.yaml "$chart/alerts.yaml" "$work"
promtool check config "$work/prometheus.yaml" >/dev/null
echo "ok: Compose"

start_apiserver 127.0.0.1
kubectl create -f "${CRDS:-checks/kube/crds.yaml}" >/dev/null
await 30 kubectl wait --for condition=Established crd --all

for values in "$chart/values.yaml" "$sets"/*.yaml; do
  helm lint --strict --quiet "$chart" -f "$values"
  validate "$chart" -f "$values"
  holds "service links are off" 'pod("") | .enableServiceLinks == false'
  holds "ticking pods have no CPU limit" 'pod("zone|gateway") | .containers[].resources.limits.cpu == null'
  holds "zone servers can write their cache" '
    pod("zone").containers[0] | [.env[] | select(.name == "TICKMESH_CACHE").value]
    == [.volumeMounts[] | select(.name == "mesh-cache" and .readOnly != true).mountPath]'
  holds "only zone servers have a cache" '
    pod("") | any(.volumes[]?; .name == "mesh-cache") == (.containers[0].name == "zone")'
  holds "zone servers can write recordings, and are told where by no flag" '
    pod("zone").containers[0] | all(.args[]; startswith("--recordings") | not),
    ([.env[] | select(.name == "TICKMESH_RECORDINGS").value]
     == [first(.volumeMounts[] | select(.name == "zone-recordings" and .readOnly != true).mountPath) // "none"])'
  holds "only zone servers have a volume for recordings" '
    pod("") | any(.volumes[]?; .name == "zone-recordings") == (.containers[0].name == "zone")'
  holds "each gateway's Service reaches that pod alone, ready or not" '
    kind("Service") | select(.spec.ports[0].protocol == "UDP")
    | .spec.publishNotReadyAddresses and .spec.selector["statefulset.kubernetes.io/pod-name"] == .metadata.name'
  holds "a new gateway's wait is in its probe, which every controller heeds" '
    pod("gateway").containers[0].readinessProbe.initialDelaySeconds >= 15'
  holds "only the game's port is open to all" '
    kind("NetworkPolicy").spec.ingress[] | select(.from == null) | .ports == [{port: 7777, protocol: "UDP"}]'
  echo "ok: $values, $(jq '.items | length' "$work/objects.json") objects"
done

# As after `helm upgrade --reuse-values` from a chart that had no such value.
validate "$chart" --set zone.recordingsVolume=null
holds "the emptyDir is on disk, and holds 20 recordings of 1 GiB with eight packs of 256 MiB each" '
  pod("zone").volumes[] | select(.name == "zone-recordings").emptyDir
  | .medium == null and (.sizeLimit | rtrimstr("Gi") | tonumber) > 20 * (1 + 8 / 4)'

validate "$chart" -f "$sets/load-balancers.yaml"
holds "gateways announce their load balancers' addresses, in order" '
  pod("gateway").containers[0].args
  == [kind("Service").spec | select(.loadBalancerIP) | "\(.loadBalancerIP):\(.ports[0].port)"]'

validate "$chart" -f "$sets/hosts.yaml"
holds "a host is announced, and only an ip is requested" '
  pod("gateway").containers[0].args == ["first.example.com:7777", "second.example.com:7777"],
  [kind("Service").spec | select(.type == "LoadBalancer").loadBalancerIP] == [null, "192.0.2.2"]'

validate "$chart" --set gateway.web.enabled=true --set-json 'secrets.second={"name":"next","key":"secret"}'
holds "each gateway has its web port for both TCP and UDP" '
  (kind("Service").spec | select(.type == "NodePort").ports | map([.protocol, .targetPort, .nodePort])
   == [["UDP", 7777, .[0].port], ["TCP", 7778, .[0].port + 1000], ["UDP", 7778, .[0].port + 1000]]),
  ([kind("NetworkPolicy").spec.ingress[] | select(.from == null).ports[].port] == [7777, 7778, 7778])'
holds "every service accepts the second secret" '
  pod("").containers[0] | any(.env[]; .name == "TICKMESH_SECOND_SECRET" and .valueFrom.secretKeyRef.name == "next")'
validate "$chart" -f "$sets/hosts.yaml" --set-json 'gateway.web={"enabled":true,"tlsSecretName":"web",
  "packsUrl":"https://cdn.example.com","origins":["https://a.example","https://b.example"]}'
holds "gateways have the certificate, the origins and the CDN, and one Service has all their packs" '
  ([kind("Service").spec | select(.ports[0].targetPort == 7778).type] == ["ClusterIP"]),
  (pod("gateway") | any(.volumes[]; .secret.secretName == "web")),
  (pod("gateway").containers[0].env | from_entries | [.TICKMESH_WEB_CERT, .TICKMESH_WEB_ORIGIN, .TICKMESH_PUBLIC_PACKS]
   == ["/etc/tickmesh/web/tls.crt", "https://a.example,https://b.example", "https://cdn.example.com"])'
mapfile -t second < <(jq -r '.items[] | select(.kind == "StatefulSet").spec.template.spec.containers[0]
  | .command + .args | .[] | sub("exec tickmesh"; "echo")' "$work/objects.json")
[[ $(POD_NAME=gateway-1 "${second[@]}") == *=second.example.com:7777*--public-web=https://second.example.com:8777 ]] ||
  fail "the second gateway does not announce its own web address"

# recipe HEADING [COUNT]: validates the first blocks of values under that heading of the manual, merged in order.
recipe() {
  local files
  rm -f "$work"/recipe-*.yaml
  awk -v heading="### $1" -v stem="$work/recipe-" '
    /^```/ { file = is_under && $0 == "```yaml" ? stem (++count) ".yaml" : ""; next }
    file { print >file; next }
    /^##/ { is_under = $0 == heading }' docs/kubernetes.md
  mapfile -t files < <(seq -f "--values=$work/recipe-%g.yaml" "${2:-1}")
  validate "$chart" "${files[@]}"
}

balancers='kind("Service") | select(.spec.type == "LoadBalancer")'
aws_check='[.spec.externalTrafficPolicy,
  .metadata.annotations["service.beta.kubernetes.io/aws-load-balancer-healthcheck-" + ("protocol", "path", "port")]]'
recipe "Google Cloud"
holds "GKE's nodes do not follow the pod" "$balancers"' | .spec.externalTrafficPolicy == "Cluster"'
recipe AWS
holds "AWS asks the Service's health port" "$balancers | $aws_check"' == ["Local", "http", "/healthz", null]'
recipe AWS 2
holds "AWS asks kube-proxy's health port" "$balancers | $aws_check"' == ["Cluster", "http", "/healthz", "10256"]'
recipe Azure
recipe Autoscaling
recipe Recordings
recipe "The database's authority"
holds "the database's clients mount its authority" 'pod("control|zone")
  | any(.volumes[]; .name == "database-ca" and .configMap.name == "database-ca")
    and any(.containers[0].volumeMounts[]; .name == "database-ca" and .mountPath == "/etc/database")'
echo "ok: the manual's recipes"

validate "$chart" -f "$sets/everything.yaml"
holds "claims replace the emptyDirs of the cache and of recordings" '
  pod("zone").volumes[] | select(.name | IN("mesh-cache", "zone-recordings"))
  | keys == ["name", "persistentVolumeClaim"]'
holds "control gets the settings of elastic zones and recordings" '
  pod("control").containers[0].args | contains(["--split-players=500", "--max-parts=8", "--recording-mib=48"])'
holds "the autoscaler follows the zone servers' time" '
  (kind("HorizontalPodAutoscaler").spec.metrics[].pods | [.metric.name, .target.averageValue])
  == ["tickmesh_zone_busy_ratio", "450m"]'
if helm template "$chart" -f "$sets/everything.yaml" --show-only templates/zone.yaml | grep '^  replicas:'; then
  fail "an upgrade would undo what the autoscaler has done"
fi
shared='del(.uid, .title, .tags, .links[].tags, .templating.list[].current)'
diff <(jq -S ".items[] | select(.kind == \"ConfigMap\").data[] | fromjson | $shared" "$work/objects.json") \
  <(LC_ALL=C && jq -S "$shared" "$chart"/dashboards/*.json) >/dev/null || fail "a dashboard differs from its ConfigMap"
jq '.items[] | select(.kind == "PrometheusRule").spec' "$work/objects.json" | promtool check rules /dev/stdin >/dev/null
echo "ok: addresses, dashboards and rules"

validate "$chart" -f "$sets/everything.yaml" --set stopped=true
holds "a stopped world has no autoscaler, and no pods" '
  ([kind("HorizontalPodAutoscaler")] == []), (kind("Deployment").spec.replicas == 0)'

# Worlds that differ in only one name, whose names join to the same text, and whose names are the longest allowed.
for world in a/b a/b-c a-b/c d/b "$(printf 'n%.0s' {1..63})/$(printf 'r%.0s' {1..53})"; do
  helm template "${world#*/}" "$chart" --namespace "${world%/*}" --show-only templates/monitoring.yaml
done | kubectl create --dry-run=client -o json -f - |
  jq -s '{items: map(.metadata as $of | .data | to_entries[] | {file: .key, $of} + (.value | fromjson))}' \
    >"$work/objects.json"
holds "worlds share no dashboard's file, uid or title" '
  .items | map(.file), map(.uid), map(.title) | length >= 25 and length == (unique | length)'
holds "a dashboard's names are short enough" '.items[] | (.uid | length <= 40), (.file | length <= 253)'
# shellcheck disable=SC2016
holds "a dashboard opens on its own world, and links to no other" '
  .items as $all | .items[] | . as $own
  | (.templating.list[] | select(.name == "namespace").current.value == $own.of.namespace),
    ($all[] | ($own.links[0].tags - .tags == []) == ([.of, $own.of | [.namespace, .labels]] | .[0] == .[1]))'
echo "ok: worlds can share a Grafana"

refused "/zone/resources/limits/cpu" validate "$chart" --set zone.resources.limits.cpu=2
refused "/gateway/resources/limits/cpu" validate "$chart" --set gateway.resources.limits.cpu=2
refused "'replica' not allowed" validate "$chart" --set zone.replica=3
refused "/zone/cacheVolume" validate "$chart" --set-json 'zone.cacheVolume={"emptyDir":{},"ephemeral":{}}'
refused "/zone/recordingsVolume" validate "$chart" --set-json 'zone.recordingsVolume={"emptyDir":{},"ephemeral":{}}'
refused "/control/settings/recordingMib" validate "$chart" --set control.settings.recordingMib=1025
refused "/zone/autoscaling/minReplicas" validate "$chart" --set zone.autoscaling.minReplicas=1
refused "above maxReplicas" validate "$chart" --set zone.autoscaling.enabled=true,zone.autoscaling.minReplicas=11
refused "minItems" validate "$chart" --set-json 'gateway.addresses=[{"port":30001}]'
refused "each gateway needs its own" validate "$chart" --set-json 'gateway.addresses=[{"port":30001},{"port":30001}]'
refused "not valid ipv4" validate "$chart" --set-json 'gateway.addresses=[{"ip":"a.example","port":1},{"port":2}]'
refused "/addresses/0/host" validate "$chart" \
  --set-json 'gateway.addresses=[{"host":"a.example:1","port":1},{"port":2}]'
refused "repeats a.example port 1" validate "$chart" -f "$sets/hosts.yaml" \
  --set-json 'gateway.addresses=[{"host":"a.example","port":1},{"host":"a.example","port":1}]'
refused "repeats node port 30778" validate "$chart" --set gateway.web.enabled=true \
  --set-json 'gateway.addresses=[{"port":30777,"webPort":30778},{"port":30778}]'
refused "needs an ip" validate "$chart" --set gateway.service.type=LoadBalancer
refused "has only 2 entries" validate "$chart" --set gateway.replicas=3

# The validation itself must be able to fail.
refused 'Unsupported value: "Nonsense"' validate_broken control.yaml 's/type: {{.*/type: Nonsense/'
refused 'unknown field "spec.minReadySecond"' validate_broken zone.yaml 's/minReadySeconds:/minReadySecond:/'
refused "would violate PodSecurity" validate_broken _pod.tpl '/allowPrivilegeEscalation/d'

check_gateways
echo "chart: passed in $SECONDS s"
