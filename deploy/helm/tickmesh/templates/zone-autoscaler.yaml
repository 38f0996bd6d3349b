{{- $scaling := .Values.zone.autoscaling }}
{{- if and ($scaling).enabled (not .Values.stopped) }}
{{- if gt (int $scaling.minReplicas) (int $scaling.maxReplicas) }}
  {{- fail "zone.autoscaling.minReplicas is above maxReplicas" }}
{{- end }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "tickmesh.metadata" (list . "zone") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "tickmesh.name" . }}-zone}
  minReplicas: {{ int $scaling.minReplicas }}
  maxReplicas: {{ int $scaling.maxReplicas }}
  metrics:
    - type: Pods
      pods:
        metric: {name: tickmesh_zone_busy_ratio}
        target: {type: AverageValue, averageValue: {{ round (mulf $scaling.targetBusyRatio 1000) 0 | int }}m}
  behavior:
    # A disruption budget does not hold an autoscaler back, so this keeps to one drain at a time by itself. The period
    # outlasts a drain and the 60 s for which a moved zone stays put.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
{{- end }}
