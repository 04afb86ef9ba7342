{{/* Takes `root` and `part`. */}}
{{- define "rai.container" -}}
{{- $own := get .root.Values .part }}
{{- $port := include "rai.port" .part -}}
name: {{ .part }}
image: {{ include "rai.image" .root | quote }}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
{{- /* A flag, since with RAID_LISTEN a `raid user add` in an archiver would write its port into the profile. */}}
args: [{{ .part }}, "--listen=0.0.0.0:{{ $port }}"]
ports:
  - {name: http, containerPort: {{ $port }}}
env:
  {{- include "rai.environment" . | nindent 2 }}
  {{- with $own.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- /* /metrics answers whenever the process does. /healthz also fails for what no restart would mend. */}}
startupProbe:
  httpGet: {path: /metrics, port: http}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 300
livenessProbe:
  httpGet: {path: /metrics, port: http}
  timeoutSeconds: 10
  failureThreshold: 6
readinessProbe:
  {{- /* The one pod's /healthz fails while it takes no jobs, and users must then still reach it to learn why. */}}
  httpGet: {path: {{ eq .part "serve" | ternary "/metrics" "/healthz" }}, port: http}
  periodSeconds: 5
  timeoutSeconds: 5
{{- if has .part (list "gateway" "archiver") }}
lifecycle:
  {{- /* Requests still come until every node and proxy has heard that this pod is leaving. */}}
  preStop:
    exec: {command: [sleep, "5"]}
{{- end }}
resources: {{- toYaml $own.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  readOnlyRootFilesystem: true
volumeMounts:
  - {name: settings, mountPath: /etc/rai, readOnly: true}
  - {name: data, mountPath: /var/lib/rai}
  - {name: tmp, mountPath: /tmp}
  {{- if and .root.Values.jobs.cache.claim (has .part (list "serve" "executor")) }}
  - {name: cache, mountPath: /var/cache/rai}
  {{- end }}
{{- end }}
