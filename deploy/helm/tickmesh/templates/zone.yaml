{{- $self := list . "zone" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tickmesh.metadata" $self | nindent 2 }}
spec:
  {{- if .Values.stopped }}
  replicas: 0
  {{- else if not (.Values.zone.autoscaling).enabled }}
  replicas: {{ int .Values.zone.replicas }}
  {{- end }}
  minReadySeconds: {{ int .Values.zone.minReadySeconds }}
  # The new server is ready before an old one stops, so that its zones have somewhere to go.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "tickmesh.componentSelector" $self | nindent 6 }}
  template:
    {{- include "tickmesh.pod" $self | nindent 4 }}
      containers:
        - {{ include "tickmesh.container" $self | indent 10 | trim }}
          command: [tickmesh, zone]
          ports:
            - {name: grpc, containerPort: 7700}
            - {name: http, containerPort: 7780}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          args:
            - --public-grpc=$(POD_IP):7700
            - --threads={{ int .Values.zone.threads }}
