{{/* What the three services share. Each definition takes (list $ COMPONENT). */}}

{{/* A pod template, up to its containers. */}}
{{- define "tickmesh.pod" -}}
{{- $ := first . }}
{{- $component := last . }}
{{- $own := get $.Values $component -}}
metadata:
  labels:
    {{- include "tickmesh.componentSelector" . | nindent 4 }}
  {{- with $own.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  # Service links would set TICKMESH_* variables, which the binary reads as flags.
  enableServiceLinks: false
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: {{ int $.Values.terminationGracePeriodSeconds }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      matchLabelKeys: [pod-template-hash]
      labelSelector:
        matchLabels:
          {{- include "tickmesh.componentSelector" . | nindent 10 }}
  {{- range $key, $value := pick $own "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
  {{- if $value }}
  {{- dict $key $value | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- with $.Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  volumes:
    {{- if $.Values.tls.enabled }}
    - name: tls
      secret:
        secretName: {{ quote $.Values.tls.secretName }}
        defaultMode: 0440
        {{- if eq $component "gateway" }}
        # A gateway faces the internet and serves no gRPC, so it gets no private key.
        items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
    {{- end }}
    {{- if and $.Values.world.volume (ne $component "gateway") }}
    - name: world
      {{- toYaml $.Values.world.volume | nindent 6 }}
    {{- end }}
    {{- if and (eq $component "gateway") (include "tickmesh.webSecret" $) }}
    - name: web-tls
      secret: {secretName: {{ include "tickmesh.webSecret" $ | quote }}, defaultMode: 0440}
    {{- end }}
    {{- if eq $component "zone" }}
    - name: mesh-cache
      {{- $own.cacheVolume | default (dict "emptyDir" (dict)) | toYaml | nindent 6 }}
    {{- /* Passing the limit evicts the pod, and `admin settings` or a publish can enlarge the files at any time. So it
           holds the 20 that a server keeps, each with the highest --recording-mib and eight of the largest packs. */}}
    - name: zone-recordings
      {{- $own.recordingsVolume | default (dict "emptyDir" (dict "sizeLimit" "64Gi")) | toYaml | nindent 6 }}
    {{- end }}
    {{- with $.Values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{/* A container, less its arguments, ports and readiness probe. */}}
{{- define "tickmesh.container" -}}
{{- $ := first . }}
{{- $component := last . -}}
name: {{ $component }}
image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources:
  {{- toYaml (get $.Values $component).resources | nindent 2 }}
# The port opens before the level loads, so a large one delays only readiness.
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 90
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 3
volumeMounts:
  {{- if $.Values.tls.enabled }}
  - {name: tls, mountPath: /etc/tickmesh/tls, readOnly: true}
  {{- end }}
  {{- if and $.Values.world.volume (ne $component "gateway") }}
  - {name: world, mountPath: /world, readOnly: true}
  {{- end }}
  {{- if and (eq $component "gateway") (include "tickmesh.webSecret" $) }}
  - {name: web-tls, mountPath: /etc/tickmesh/web, readOnly: true}
  {{- end }}
  {{- if eq $component "zone" }}
  - {name: mesh-cache, mountPath: /var/cache/tickmesh}
  - {name: zone-recordings, mountPath: /var/lib/tickmesh/recordings}
  {{- end }}
  {{- with $.Values.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
env:
  {{- include "tickmesh.env" . | nindent 2 }}
{{- end }}

{{- define "tickmesh.env" -}}
{{- $ := first . }}
{{- $component := last . }}
{{- $plain := dict "HTTP" "0.0.0.0:7780" "LOG" $.Values.log.filter "LOG_FORMAT" $.Values.log.format }}
{{- $secret := dict "SECRET" $.Values.secrets.cluster }}
{{- with $.Values.secrets.second }}
  {{- $_ := set $secret "SECOND_SECRET" . }}
{{- end }}
{{- if and (eq $component "gateway") ($.Values.gateway.web).enabled }}
  {{- $_ := set $plain "WEB" "0.0.0.0:7778" }}
  {{- $_ := set $plain "WEB_MIB_PER_MINUTE" (dig "mibPerMinute" 256 $.Values.gateway.web | int) }}
  {{- with $.Values.gateway.web.packsUrl }}
    {{- $_ := set $plain "PUBLIC_PACKS" . }}
  {{- end }}
  {{- with $.Values.gateway.web.origins }}
    {{- $_ := set $plain "WEB_ORIGIN" (join "," .) }}
  {{- end }}
  {{- if include "tickmesh.webSecret" $ }}
    {{- $_ := set $plain "WEB_CERT" "/etc/tickmesh/web/tls.crt" }}
    {{- $_ := set $plain "WEB_KEY" "/etc/tickmesh/web/tls.key" }}
  {{- end }}
{{- end }}
{{- if eq $component "control" }}
  {{- $_ := set $secret "API_KEY" $.Values.secrets.apiKey }}
{{- else }}
  {{- $_ := set $plain "CONTROL" (include "tickmesh.controlUrl" $) }}
{{- end }}
{{- if ne $component "gateway" }}
  {{- $_ := set $secret "DATABASE" $.Values.secrets.database }}
  {{- $_ := set $plain "DATABASE_CONNECTIONS" (int $.Values.database.connections) }}
  {{- $_ := set $plain "GRPC" "0.0.0.0:7700" }}
  {{- $_ := set $plain "WORLD" (print (empty $.Values.world.volume | ternary "" "/world/") $.Values.world.path) }}
{{- end }}
{{- if eq $component "zone" }}
  {{- $_ := set $plain "CACHE" "/var/cache/tickmesh" }}
  {{- /* An image of release 1 ignores this variable, and would refuse the flag. */}}
  {{- $_ := set $plain "RECORDINGS" "/var/lib/tickmesh/recordings" }}
{{- end }}
{{- if $.Values.tls.enabled }}
  {{- $_ := set $plain "TLS_CA" "/etc/tickmesh/tls/ca.crt" }}
  {{- $_ := set $plain "TLS_NAME" ($.Values.tls.name | default (include "tickmesh.controlHost" $)) }}
  {{- if ne $component "gateway" }}
    {{- $_ := set $plain "TLS_CERT" "/etc/tickmesh/tls/tls.crt" }}
    {{- $_ := set $plain "TLS_KEY" "/etc/tickmesh/tls/tls.key" }}
  {{- end }}
{{- end -}}
- name: POD_NAME
  valueFrom: {fieldRef: {fieldPath: metadata.name}}
- name: POD_IP
  valueFrom: {fieldRef: {fieldPath: status.podIP}}
- name: NODE_IP
  valueFrom: {fieldRef: {fieldPath: status.hostIP}}
{{- range $name, $value := $plain }}
- {name: TICKMESH_{{ $name }}, value: {{ quote $value }}}
{{- end }}
{{- range $name, $reference := $secret }}
- name: TICKMESH_{{ $name }}
  valueFrom: {secretKeyRef: {{ toJson $reference }}}
{{- end }}
{{- with $.Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}
