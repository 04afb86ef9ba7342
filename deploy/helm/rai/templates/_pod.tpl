{{/* The pod of any part. Takes `root` and `part`, which is also the word after `raid`. */}}
{{- define "rai.pod" -}}
{{- $values := .root.Values }}
{{- $own := get $values .part }}
{{- $name := include "rai.name" .root }}
{{- $runsJobs := has .part (list "serve" "executor") -}}
metadata:
  labels:
    {{- include "rai.selector" . | nindent 4 }}
    {{- with $values.pods.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  annotations:
    {{- /* Settings are read at the start only, so a change must bring new pods. */}}
    rai/settings: {{ list (include "rai.settings" .root) $values.jobs $values.external | toJson | sha256sum | quote }}
    {{- with $values.pods.annotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  automountServiceAccountToken: {{ $runsJobs }}
  {{- if $runsJobs }}
  serviceAccountName: {{ $name }}-executor
  {{- /* SIGTERM waits for jobs, which may take hours. SIGKILL leaves them running, for the next pod to adopt. */}}
  terminationGracePeriodSeconds: 5
  {{- else if $own.serviceAccountName }}
  serviceAccountName: {{ $own.serviceAccountName | quote }}
  {{- end }}
  {{- /* Or a Service whose name begins with "raid" would make variables that look like settings. */}}
  enableServiceLinks: false
  {{- range $key, $value := omit $values.pods "labels" "annotations" }}
  {{- if $value }}
  {{ $key }}: {{- toYaml $value | nindent 4 }}
  {{- end }}
  {{- end }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  containers:
    - {{- include "rai.container" . | nindent 6 }}
  volumes:
    - name: settings
      configMap: {name: {{ $name }}-settings}
    - name: tmp
      emptyDir: {}
    {{- if and $runsJobs $values.jobs.cache.claim }}
    - name: cache
      persistentVolumeClaim: {claimName: {{ $values.jobs.cache.executorClaim | default $values.jobs.cache.claim | quote }}}
    {{- end }}
    {{- if ne .part "serve" }}
    - name: data
      emptyDir: {}
    {{- else if $own.volume.existingClaim }}
    - name: data
      persistentVolumeClaim: {claimName: {{ $own.volume.existingClaim | quote }}}
    {{- end }}
{{- end }}
