{{/* Short enough for the longest suffix, and for a StatefulSet's revision label. */}}
{{- define "tickmesh.name" -}}
{{- $name := ternary .Release.Name (printf "%s-tickmesh" .Release.Name) (contains "tickmesh" .Release.Name) }}
{{- $name | trunc 44 | trimSuffix "-" }}
{{- end }}

{{- define "tickmesh.selector" -}}
app.kubernetes.io/name: tickmesh
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "tickmesh.componentSelector" -}}
{{ include "tickmesh.selector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ SUFFIX). Ends inside `labels`, so that a caller can add more. */}}
{{- define "tickmesh.metadata" -}}
{{- $ := first . -}}
name: {{ include "tickmesh.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "tickmesh.selector" $ | nindent 2 }}
  app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $.Release.Service }}
  helm.sh/chart: {{ printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "tickmesh.controlHost" -}}
{{ include "tickmesh.name" . }}-control.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "tickmesh.controlUrl" -}}
{{ ternary "https" "http" .Values.tls.enabled }}://{{ include "tickmesh.controlHost" . }}:7700
{{- end }}

{{/*
The gateways' podManagementPolicy. Parallel replaces a lost pod whatever state the others are in, but the field cannot
change in place, and release 1 set OrderedReady. So the default is Parallel only where the StatefulSet is seen to be
absent. With no cluster to ask, `lookup` gives an empty map, where a cluster gives a list even if it has no items.
*/}}
{{- define "tickmesh.gatewayPolicy" -}}
{{- $wanted := .Values.gateway.podManagementPolicy }}
{{- $sets := lookup "apps/v1" "StatefulSet" .Release.Namespace "" }}
{{- $policy := $wanted | default (empty $sets | ternary "OrderedReady" "Parallel") }}
{{- range $sets.items }}
  {{- if eq .metadata.name (print (include "tickmesh.name" $) "-gateway") }}
    {{- $policy = .spec.podManagementPolicy }}
  {{- end }}
{{- end }}
{{- if and $wanted (ne $wanted $policy) }}
  {{- $cause := printf "gateway.podManagementPolicy cannot change from %s to %s in place" $policy $wanted }}
  {{- fail (printf "%s. First run this, which leaves the pods running: %s" $cause (include "tickmesh.orphan" .)) }}
{{- end }}
{{- $policy }}
{{- end }}

{{- define "tickmesh.orphan" -}}
kubectl -n {{ .Release.Namespace }} delete statefulset {{ include "tickmesh.name" . }}-gateway --cascade=orphan
{{- end }}

{{/* Takes one of gateway.addresses. Kubernetes expands $(NODE_IP) in a container's arguments. */}}
{{- define "tickmesh.publicUdp" -}}
{{ .host | default .ip | default "$(NODE_IP)" }}:{{ int .port }}
{{- end }}

{{/* Takes one of gateway.addresses. */}}
{{- define "tickmesh.webPort" -}}
{{ .webPort | default (add .port 1000) | int }}
{{- end }}

{{/* The Secret with the certificate of the gateways' web side, if they have one. */}}
{{- define "tickmesh.webSecret" -}}
{{ if (.Values.gateway.web).enabled }}{{ .Values.gateway.web.tlsSecretName }}{{ end }}
{{- end }}
