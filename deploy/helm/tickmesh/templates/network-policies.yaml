{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- range $component := list "control" "zone" "gateway" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "tickmesh.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "tickmesh.componentSelector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  # A rule with no peers allows everyone, so one whose list is empty is left out.
  ingress:
    {{- if eq $component "gateway" }}
    - ports: [{port: 7777, protocol: UDP}]
    {{- if ($.Values.gateway.web).enabled }}
    - ports: [{port: 7778, protocol: TCP}, {port: 7778, protocol: UDP}]
    {{- end }}
    {{- else }}
    - ports: [{port: 7700}]
      from:
        - podSelector:
            matchLabels:
              {{- include "tickmesh.selector" $ | nindent 14 }}
    {{- end }}
    {{- if and (eq $component "control") $policy.adminFrom }}
    - ports: [{port: 7700}, {port: 7780}]
      from:
        {{- toYaml $policy.adminFrom | nindent 8 }}
    {{- end }}
    {{- with $policy.metricsFrom }}
    - ports: [{port: 7780}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
  egress:
    # To any resolver, since a node-local cache is not a pod.
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 7700}]
      to:
        - podSelector:
            matchLabels:
              {{- include "tickmesh.selector" $ | nindent 14 }}
    {{- if and (ne $component "gateway") $policy.databaseTo }}
    - ports: [{port: {{ int $policy.databasePort }}}]
      to:
        {{- toYaml $policy.databaseTo | nindent 8 }}
    {{- end }}
{{- end }}
{{- end }}
