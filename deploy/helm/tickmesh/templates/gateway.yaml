{{- $self := list . "gateway" }}
{{- $addresses := .Values.gateway.addresses }}
{{- $hasWeb := (.Values.gateway.web).enabled }}
{{- $replicas := .Values.gateway.replicas | default (len $addresses) | int }}
{{- if gt $replicas (len $addresses) }}
{{- fail (printf "gateway.replicas is %d, but gateway.addresses has only %d entries" $replicas (len $addresses)) }}
{{- end }}
# A StatefulSet starts a pod only when its namesake has gone, so no two gateways share an address.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "tickmesh.metadata" $self | nindent 2 }}
spec:
  replicas: {{ ternary 0 $replicas .Values.stopped }}
  serviceName: {{ include "tickmesh.name" . }}-pods
  podManagementPolicy: {{ include "tickmesh.gatewayPolicy" . }}
  updateStrategy: {type: RollingUpdate}
  selector:
    matchLabels:
      {{- include "tickmesh.componentSelector" $self | nindent 6 }}
  template:
    {{- include "tickmesh.pod" $self | nindent 4 }}
      containers:
        - {{ include "tickmesh.container" $self | indent 10 | trim }}
          # Gateway N takes argument N of each list. Kubernetes cannot pick a value by a pod's ordinal, so a shell does.
          command:
            - /bin/sh
            - -ec
            - >-
              shift "${POD_NAME##*-}";
              exec tickmesh gateway --udp=0.0.0.0:7777 --public-udp="$1"
              --max-clients={{ int .Values.gateway.maxClients }}
              {{- if $hasWeb }}
              --public-web="${{ "{" }}{{ add (len $addresses) 1 }}}"
              {{- end }}
            - gateway
          args:
            {{- range $addresses }}
            - {{ include "tickmesh.publicUdp" . | quote }}
            {{- end }}
            {{- if $hasWeb }}
            {{- $scheme := include "tickmesh.webSecret" . | empty | ternary "http" "https" }}
            {{- range $addresses }}
            - "{{ $scheme }}://{{ .host | default .ip | default "$(NODE_IP)" }}:{{ include "tickmesh.webPort" . }}"
            {{- end }}
            {{- end }}
          ports:
            - {name: game, containerPort: 7777, protocol: UDP}
            - {name: http, containerPort: 7780}
            {{- if $hasWeb }}
            - {name: web, containerPort: 7778}
            {{- end }}
          # Takes longer to fail than a drain takes: a proxy may forget the UDP flows of a pod that is not ready.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            # Stands in for minReadySeconds, which older controllers ignore under Parallel, and evictions always do.
            initialDelaySeconds: {{ int .Values.gateway.minReadySeconds }}
            # However late it joins, the zones get a moment to give their clients spare tokens for it.
            successThreshold: 2
            periodSeconds: 3
            timeoutSeconds: 2
            failureThreshold: 6
