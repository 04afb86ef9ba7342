{{/* A part's variables, and so which secrets it holds. Takes `root` and `part`. */}}
{{- define "rai.environment" -}}
{{- $secret := include "rai.secretName" .root -}}
- {name: RAID_CONFIG, value: /etc/rai/settings.yaml}
{{- if has .part (list "serve" "executor") }}
{{- /* A StatefulSet's pod keeps its name, and an executor adopts the jobs that were left under its name. */}}
- name: RAID_NAME
  valueFrom: {fieldRef: {fieldPath: metadata.name}}
{{- end }}
{{- if and .root.Values.oidcSecret (has .part (list "serve" "gateway")) }}
- name: RAID_OIDC_CLIENT_SECRET
  valueFrom: {secretKeyRef: {name: {{ quote .root.Values.oidcSecret }}, key: RAID_OIDC_CLIENT_SECRET}}
{{- end }}
{{- if and (eq .part "gateway") (not .root.Values.settings.gateway_url) }}
{{- $isGiven := false }}
{{- range .root.Values.gateway.env }}
{{- $isGiven = or $isGiven (eq .name "RAID_GATEWAY_URL") }}
{{- end }}
{{- if not $isGiven }}
{{- /* A forwarded port arrives on loopback, and the Service may lead an executor to another gateway. */}}
- name: POD_IP
  valueFrom: {fieldRef: {fieldPath: status.podIP}}
- {name: RAID_GATEWAY_URL, value: "http://$(POD_IP):{{ include "rai.port" .part }}"}
{{- end }}
{{- end }}
{{- if eq .part "executor" }}
- name: RAID_AMQP_URL
  valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: RAID_EXECUTOR_AMQP_URL}}
{{- else if ne .part "serve" }}
{{- $needed := list "RAID_AMQP_URL" "RAID_MONGO_URL" }}
{{- $optional := list "RAID_SIGNING_KEY" }}
{{- if eq .part "archiver" }}
{{- $needed = append $needed "RAID_S3_URL" }}
{{- $optional = concat $optional (list "RAID_S3_ENDPOINT" "RAID_S3_REGION" "RAID_S3_ACCESS_KEY" "RAID_S3_SECRET_KEY") }}
{{- end }}
{{- range concat $needed $optional }}
- name: {{ . }}
  valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: {{ . }}, optional: {{ has . $optional }}}}
{{- end }}
{{- end }}
{{- end }}
