{{- if and (.Values.gateway.web).enabled .Values.gateway.web.packsUrl }}
# Every gateway has the same packs, so a CDN or an Ingress may ask any of them.
apiVersion: v1
kind: Service
metadata:
  {{- include "tickmesh.metadata" (list . "packs") | nindent 2 }}
spec:
  selector:
    {{- include "tickmesh.componentSelector" (list . "gateway") | nindent 4 }}
  ports:
    - {name: web, port: 80, targetPort: 7778}
{{- end }}
