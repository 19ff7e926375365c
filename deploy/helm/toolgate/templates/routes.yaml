{{- $name := include "toolgate.name" . }}
{{- if .Values.ingress.enabled }}
{{- $host := include "toolgate.publicHost" . | quote }}
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "toolgate.metadata" (list . "" .Values.ingress) }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - {hosts: [{{ $host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ $host }}
      http:
        paths:
          {{- /* Route the whole host: clients need /.well-known, and some controllers reject a path with a dot. */}}
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ $name }}, port: {name: mcp}}
{{- end }}
{{- if .Values.httpRoute.enabled }}
{{- if not .Values.httpRoute.parentRefs }}{{ fail "httpRoute.parentRefs must name a Gateway" }}{{ end }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
{{ include "toolgate.metadata" (list . "" .Values.httpRoute) }}
spec:
  parentRefs: {{- toYaml .Values.httpRoute.parentRefs | nindent 4 }}
  hostnames: [{{ include "toolgate.publicHost" . | quote }}]
  rules:
    - backendRefs:
        - {name: {{ $name }}, port: {{ .Values.service.port }}}
      {{- with .Values.httpRoute.timeouts }}
      timeouts: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
