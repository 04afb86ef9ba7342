{{- /* Mistakes for which values.schema.json could give no clear message. This file makes no object. */}}

{{- $external := .Values.external }}
{{- if $external.existingSecret }}
  {{- range $name, $value := omit $external "existingSecret" }}
    {{- if $value }}
      {{- fail (printf "external.%s is set beside external.existingSecret. Put it in that Secret instead." $name) }}
    {{- end }}
  {{- end }}
{{- else if include "rai.apart" . }}
  {{- $missing := list }}
  {{- range list "amqpUrl" "executorAmqpUrl" "mongoUrl" "s3Url" }}
    {{- if not (get $external .) }}
      {{- $missing = append $missing (print "external." .) }}
    {{- end }}
  {{- end }}
  {{- with $missing }}
    {{- fail (printf "The four services also need %s. For one pod, set nothing under `external`." (join ", " .)) }}
  {{- end }}
  {{- if ne (empty $external.s3AccessKey) (empty $external.s3SecretKey) }}
    {{- fail "Set both external.s3AccessKey and external.s3SecretKey, or neither." }}
  {{- end }}
{{- end }}

{{- /* Settings that the chart makes itself, and secrets, which `settings` would show to the executor. */}}
{{- $instead := dict
  "amqp_url" "Set external.amqpUrl"
  "mongo_url" "Set external.mongoUrl"
  "s3_url" "Set external.s3Url"
  "s3_endpoint" "Set external.s3Endpoint"
  "s3_region" "Set external.s3Region"
  "s3_access_key" "Set external.s3AccessKey"
  "s3_secret_key" "Set external.s3SecretKey"
  "signing_key" "Set external.signingKey"
  "oidc_client_secret" "Put it in a Secret, and set oidcSecret"
  "setup_login" "Put it in a Secret, and name that for RAID_SETUP_LOGIN in serve.env or executor.env"
  "datasets" "Set jobs.datasets"
  "kubernetes_cache_claim" "Set jobs.cache.claim"
  "kubernetes_cache_folder" "Set jobs.cache.claim"
  "kubernetes_datasets" "Set jobs.datasets"
  "kubernetes_helper_image" "Set jobs.helperImage"
  "kubernetes_isolation" "Set jobs.isolation"
  "kubernetes_namespace" "Set jobs.namespace"
  "kubernetes_pod_template" "Set jobs.podTemplate"
  "tls_cert" "Set ingress.tlsSecret"
  "tls_key" "Set ingress.tlsSecret"
  "data" "Leave it out"
  "engine" "Leave it out"
  "listen" "Leave it out"
  "name" "Leave it out"
}}
{{- range $name, $_ := .Values.settings }}
  {{- with get $instead $name }}
    {{- fail (printf "The chart does not take settings.%s. %s." $name .) }}
  {{- end }}
{{- end }}

{{- if and .Values.settings.archiver_url (not (include "rai.apart" .)) }}
  {{- fail "The one pod keeps its archiver to itself. Leave settings.archiver_url out." }}
{{- end }}

{{- $cache := .Values.jobs.cache }}
{{- if and $cache.executorClaim (not $cache.claim) }}
  {{- fail "jobs.cache.executorClaim is set without jobs.cache.claim. Set that too." }}
{{- else if and $cache.claim (not $cache.executorClaim) (ne (include "rai.jobsNamespace" .) .Release.Namespace) }}
  {{- fail "A claim serves one namespace. Set jobs.cache.executorClaim to a claim of the same storage in the release's." }}
{{- end }}

{{- if and .Values.ingress.tlsSecret (not .Values.ingress.host) }}
  {{- fail "ingress.tlsSecret is set without ingress.host. Set that too." }}
{{- end }}

{{- range list "name" "instance" "component" "managed-by" }}
  {{- if hasKey $.Values.pods.labels (print "app.kubernetes.io/" .) }}
    {{- fail (printf "app.kubernetes.io/%s tells the service's pods apart, and from jobs'. Take it out of pods.labels." .) }}
  {{- end }}
{{- end }}
