{{- define "toolgate.name" -}}
{{- $name := ternary .Release.Name (printf "%s-toolgate" .Release.Name) (contains "toolgate" .Release.Name) -}}
{{- /* Truncated to leave room for the suffixes. */ -}}
{{- .Values.fullnameOverride | default $name | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{/* For objects outside the release's namespace, where another release may have the same name. */}}
{{- define "toolgate.globalName" -}}
{{ include "toolgate.name" . }}.{{ .Release.Namespace }}
{{- end -}}

{{- define "toolgate.selector" -}}
app.kubernetes.io/name: toolgate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Another name than the gateway's, whose Services, policy and disruption budget must not select this pod. */}}
{{- define "toolgate.valkeySelector" -}}
app.kubernetes.io/name: toolgate-valkey
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Empty where the chart is given a store. */}}
{{- define "toolgate.runsValkey" -}}
{{- if not (or .Values.redis.existingSecret .Values.config.store) }}true{{ end -}}
{{- end -}}

{{/* The Secret with the store's URL. Empty where `config.store` says where that is. */}}
{{- define "toolgate.storeSecret" -}}
{{- if include "toolgate.runsValkey" . -}}
{{ .Values.valkey.existingSecret | default (printf "%s-valkey" (include "toolgate.name" .)) }}
{{- else -}}
{{ .Values.redis.existingSecret }}
{{- end -}}
{{- end -}}

{{- define "toolgate.usesPostgres" -}}
{{- if or .Values.database.existingSecret (.Values.config.database).postgres_url }}true{{ end -}}
{{- end -}}

{{/* Replicas with a SQLite file each would not see each other's blocks, and a pod's own file is lost with it. */}}
{{- define "toolgate.refuseOwnFile" -}}
{{- $file := (.Values.config.database).file | default "" -}}
{{- $needsDatabase := not (and (empty $file) (empty .Values.config.management)) -}}
{{- range .Values.config.issuers }}{{ if (.).login }}{{ $needsDatabase = true }}{{ end }}{{ end -}}
{{- $servers := values (.Values.config.servers | default dict) -}}
{{- range .Values.config.templates }}{{ $servers = append $servers (.).server }}{{ end -}}
{{- range compact $servers -}}
{{- if or .approve (and (kindIs "map" .auth) .auth.api_keys) }}{{ $needsDatabase = true }}{{ end -}}
{{- end -}}
{{- $isKept := false -}}
{{- range $mount := .Values.extraVolumeMounts -}}
{{- if hasPrefix (printf "%s/" (trimSuffix "/" $mount.mountPath)) (clean $file) -}}
{{- range $.Values.extraVolumes -}}
{{- if and (eq .name $mount.name) .persistentVolumeClaim }}{{ $isKept = true }}{{ end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- $isAlone := and (le (int .Values.replicas) 1) (not .Values.autoscaling.enabled) -}}
{{- if and $needsDatabase (not (include "toolgate.usesPostgres" .)) (not (and $isAlone $isKept)) -}}
{{- fail "sign-in, API keys, approvals and the management API need PostgreSQL in database.existingSecret, or else one replica with config.database.file on a persistentVolumeClaim of extraVolumes" -}}
{{- end -}}
{{- end -}}

{{- define "toolgate.labels" -}}
{{ include "toolgate.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 }}
{{- end -}}

{{/* Takes the root context, a suffix for the name, and the values that may hold more `labels` or `annotations`. */}}
{{- define "toolgate.metadata" -}}
{{- $root := index . 0 -}}
{{- $more := index . 2 -}}
metadata:
  name: {{ include "toolgate.name" $root }}{{ index . 1 }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- merge (include "toolgate.labels" $root | fromYaml) ($more.labels | default dict) | toYaml | nindent 4 }}
  {{- with $more.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end -}}

{{- define "toolgate.serviceAccount" -}}
{{- if .Values.serviceAccount.create -}}
{{ .Values.serviceAccount.name | default (include "toolgate.name" .) }}
{{- else -}}
{{ required "serviceAccount.name is required unless serviceAccount.create is true" .Values.serviceAccount.name }}
{{- end -}}
{{- end -}}

{{- define "toolgate.publicUrl" -}}
{{- $scheme := ternary "http" "https" (empty .Values.config.tls) -}}
{{- $own := printf "%s://%s.%s.svc:%d" $scheme (include "toolgate.name" .) .Release.Namespace (int .Values.service.port) -}}
{{- .Values.publicUrl | default (regexReplaceAll "^(http://.*):80$" $own "${1}") | trimSuffix "/" -}}
{{- end -}}

{{- define "toolgate.publicHost" -}}
{{- $url := urlParse (required "publicUrl is required for an Ingress or an HTTPRoute" .Values.publicUrl) -}}
{{- if trimSuffix "/" $url.path -}}
{{- fail "the chart's Ingress and HTTPRoute take a whole host, so publicUrl cannot have a path" -}}
{{- end -}}
{{- $url.hostname -}}
{{- end -}}

{{/* Takes a path and a value. Helm reads the numbers of a values file as floats, and a rounded claim is someone else's. */}}
{{- define "toolgate.refuseRounded" -}}
{{- $path := index . 0 -}}
{{- $value := index . 1 -}}
{{- if or (kindIs "map" $value) (kindIs "slice" $value) -}}
{{- range $key, $member := $value -}}
{{- include "toolgate.refuseRounded" (list (printf "%s.%v" $path $key) $member) -}}
{{- end -}}
{{- else if kindIs "float64" $value -}}
{{- if or (ge $value 9007199254740992.0) (le $value -9007199254740992.0) -}}
{{- fail (printf "%s is 2^53 or more, so Helm may have rounded it: give it with --set, or in quotes if it is text" $path) -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* Secrets are mounted outside the configuration's folder, because a spec's references may read any file there. */}}
{{- define "toolgate.config" -}}
{{- include "toolgate.refuseRounded" (list "config" .Values.config) -}}
{{- include "toolgate.refuseOwnFile" . -}}
{{- $config := deepCopy .Values.config -}}
{{- $_ := set $config "listen" (printf "%s:8080" .Values.bindAddress) -}}
{{- $_ = set $config "admin_listen" (printf "%s:9090" .Values.bindAddress) -}}
{{- $_ = set $config "public_url" (include "toolgate.publicUrl" .) -}}
{{- with .Values.shutdown -}}
{{- $_ = set $config "shutdown" (dict "delay" (printf "%ds" (int .delaySeconds)) "timeout" (printf "%ds" (int .timeoutSeconds))) -}}
{{- end -}}
{{- $keys := dict "state" .Values.stateKeys.keys -}}
{{- if .Values.signingKeys.existingSecret -}}
{{- $_ = set $keys "signing" .Values.signingKeys.keys -}}
{{- end -}}
{{- range $kind, $names := $keys -}}
{{- $files := list -}}
{{- range $names -}}
{{- $files = append $files (dict "file" (printf "../%s-keys/%s" $kind .)) -}}
{{- end -}}
{{- $_ = set $config (printf "%s_keys" $kind) $files -}}
{{- end -}}
{{- if include "toolgate.storeSecret" . -}}
{{- $key := ternary "url" .Values.redis.key (empty .Values.redis.existingSecret) -}}
{{- $url := dict "file" (printf "../redis/%s" $key) -}}
{{- $_ = set $config "store" (set ($config.store | default dict) "redis_url" $url) -}}
{{- end -}}
{{- if .Values.database.existingSecret -}}
{{- if $config.database }}{{ fail "give database.existingSecret or config.database, not both" }}{{ end -}}
{{- $_ = set $config "database" (dict "postgres_url" (dict "file" (printf "../database/%s" .Values.database.key))) -}}
{{- end -}}
{{- with .Values.namespaces -}}
{{- $_ = set $config "kubernetes" (dict "namespaces" .) -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}
