{{- $service := .Values.gateway.service }}
{{- $isBalanced := eq $service.type "LoadBalancer" }}
{{- $taken := dict }}
{{- $hasWeb := (.Values.gateway.web).enabled | default false }}
{{- range $index, $address := .Values.gateway.addresses }}
{{- if and $isBalanced (not .ip) (not .host) }}
{{- fail (printf "gateway.addresses[%d] needs an ip or a host: that of its load balancer" $index) }}
{{- end }}
{{- range $place := ternary (list .ip .host | compact) (list "node") $isBalanced }}
{{- range $port := ternary (list $address.port (include "tickmesh.webPort" $address)) (list $address.port) $hasWeb }}
{{- $key := printf "%s port %d" $place (int $port) }}
{{- if hasKey $taken $key }}
{{- fail (printf "gateway.addresses[%d] repeats %s: each gateway needs its own" $index $key) }}
{{- end }}
{{- $_ := set $taken $key true }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "tickmesh.metadata" (list $ (printf "gateway-%d" $index)) | nindent 2 }}
  {{- with merge (dict) (.annotations | default dict) $service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type }}
  externalTrafficPolicy: {{ $service.externalTrafficPolicy }}
  # A draining gateway is not ready, but must hear its clients until they have moved.
  publishNotReadyAddresses: true
  {{- if and $isBalanced $service.requestIP .ip }}
  loadBalancerIP: {{ .ip }}
  {{- end }}
  {{- if and $isBalanced $service.loadBalancerClass }}
  loadBalancerClass: {{ quote $service.loadBalancerClass }}
  {{- end }}
  selector:
    {{- include "tickmesh.selector" $ | nindent 4 }}
    statefulset.kubernetes.io/pod-name: {{ include "tickmesh.name" $ }}-gateway-{{ $index }}
  ports:
    - name: game
      protocol: UDP
      port: {{ int .port }}
      targetPort: 7777
      {{- if not $isBalanced }}
      nodePort: {{ int .port }}
      {{- end }}
    {{- range $name, $protocol := ternary (dict "web" "TCP" "webtransport" "UDP") (dict) $hasWeb }}
    - name: {{ $name }}
      protocol: {{ $protocol }}
      port: {{ include "tickmesh.webPort" $address }}
      targetPort: 7778
      {{- if not $isBalanced }}
      nodePort: {{ include "tickmesh.webPort" $address }}
      {{- end }}
    {{- end }}
{{- end }}
