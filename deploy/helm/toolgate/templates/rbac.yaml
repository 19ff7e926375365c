{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "toolgate.serviceAccount" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "toolgate.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}

{{- if .Values.rbac.create }}
{{- /* With any glob the gateway watches the whole cluster, which is written as "" here. */}}
{{- $scopes := keys .Values.namespaces | sortAlpha }}
{{- if regexMatch "[*?]" (join "" $scopes) }}{{ $scopes = list "" }}{{ end }}
{{- range $namespace := $scopes }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" (include "toolgate.globalName" $) "labels" (include "toolgate.labels" $ | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
  - {apiGroups: [toolgate.dev], resources: [mcpservers], verbs: [list, watch]}
  - {apiGroups: [toolgate.dev], resources: [mcpservers/status], verbs: [patch]}
  # The gateway reads only those with its label, but RBAC cannot select by label.
  - {apiGroups: [""], resources: [secrets, configmaps], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "toolgate.serviceAccount" $ }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}

{{- if .Values.rbac.aggregate }}
{{- range $role, $verbs := dict "view" "get, list, watch" "edit" "create, update, patch, delete, deletecollection" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "toolgate.globalName" $ }}.{{ $role }}
  labels:
    {{- include "toolgate.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - {apiGroups: [toolgate.dev], resources: [mcpservers], verbs: [{{ $verbs }}]}
{{- end }}
{{- end }}
