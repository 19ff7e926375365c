apiVersion: v1
kind: Service
{{ include "toolgate.metadata" (list . "" .Values.service) }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "toolgate.selector" . | nindent 4 }}
  ports:
    - name: mcp
      port: {{ .Values.service.port }}
      targetPort: mcp
      appProtocol: {{ ternary "http" "https" (empty .Values.config.tls) }}
---
# A separate Service, so that exposing the gateway never exposes its admin port.
apiVersion: v1
kind: Service
{{ include "toolgate.metadata" (list . "-admin" (dict "labels" (dict "app.kubernetes.io/component" "admin"))) }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "toolgate.selector" . | nindent 4 }}
  ports:
    - {name: admin, port: 9090, targetPort: admin}
