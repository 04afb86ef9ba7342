{{/* The file that RAID_CONFIG names, the same for every part. `raid` names a misspelt key in it. */}}
{{- define "rai.settings" -}}
{{- $jobs := .Values.jobs }}
{{- $settings := dict
  "engine" "kubernetes"
  "kubernetes_namespace" (include "rai.jobsNamespace" .)
  "kubernetes_isolation" $jobs.isolation
  "kubernetes_helper_image" $jobs.helperImage
  "kubernetes_datasets" $jobs.datasets
  "kubernetes_pod_template" "/etc/rai/pod-template.yaml"
  "public_url" (include "rai.publicUrl" .)
}}
{{- with $jobs.cache.claim }}
{{- $_ := set $settings "kubernetes_cache_claim" . }}
{{- $_ := set $settings "kubernetes_cache_folder" "/var/cache/rai" }}
{{- end }}
{{- if include "rai.apart" . }}
{{- $archiver := printf "http://%s-archiver.%s.svc:%s" (include "rai.name" .) .Release.Namespace (include "rai.port" "archiver") }}
{{- $_ := set $settings "archiver_url" $archiver }}
{{- end }}
{{- range $name, $value := .Values.settings }}
{{- if not (kindIs "invalid" $value) }}{{/* a null takes a setting back */}}
{{- $_ := set $settings $name $value }}
{{- end }}
{{- end }}
{{- toYaml $settings }}
{{- end }}
