# docs/helm.md explains these. With nothing under `external`, the service is one pod with a volume.

# Built from deploy/Dockerfile. None is published, so this default suits only nodes that it was loaded into.
image:
  repository: localhost/rai-service
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []  # names

# Any setting of docs/settings.md, by its name there, such as `max_time: 2h`.
settings:
  lease: 5m  # a new pod must be up within it, image pulled and volume moved, to adopt the running jobs

jobs:
  namespace: ""  # the release's. Another must exist already
  isolation: policy  # or `interface`, where the cluster ignores NetworkPolicies
  helperImage: ""  # any with busybox; by default Docker Hub's
  datasets: {}  # NAME: CLAIM or CLAIM/FOLDER, read-only at /data/NAME
  cache:  # from which jobs mount users' volumes. Without one, each job gets a copy, and only of a small volume
    claim: ""  # in the jobs' namespace; ReadWriteMany, unless there is one node
    executorClaim: ""  # if jobs.namespace is set: a claim of the same storage in the release's namespace
  podTemplate: {}  # part of a Pod: labels, tolerations, a priority class and the like

# With these, the four services run apart.
external:
  # A Secret with the keys that are named below, in place of all these values.
  existingSecret: ""
  amqpUrl: ""  # RAID_AMQP_URL
  executorAmqpUrl: ""  # RAID_EXECUTOR_AMQP_URL: the restricted account of deploy/broker-accounts
  mongoUrl: ""  # RAID_MONGO_URL
  s3Url: ""  # RAID_S3_URL, as s3://bucket/prefix
  # The rest are optional.
  s3Endpoint: ""  # RAID_S3_ENDPOINT
  s3Region: ""  # RAID_S3_REGION
  s3AccessKey: ""  # RAID_S3_ACCESS_KEY
  s3SecretKey: ""  # RAID_S3_SECRET_KEY
  signingKey: ""  # RAID_SIGNING_KEY

oidcSecret: ""  # for campus sign-in: a Secret with the key RAID_OIDC_CLIENT_SECRET

ingress:
  host: ""  # with one, there is an Ingress, and users' profiles name https://HOST
  className: ""
  tlsSecret: ""  # unset leaves the certificate to the controller
  annotations:  # uploads are large, and output is live. Other controllers have words of their own for these
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "600"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"

# The gateway's Service, which speaks plain HTTP on port 8640.
service:
  type: ClusterIP
  annotations: {}

# For all the service's own pods, and for no job's.
pods:
  labels: {}
  annotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  securityContext:
    runAsNonRoot: true
    runAsUser: 8640  # the image's user, whom the kubelet cannot tell from root by name
    runAsGroup: 8640
    fsGroup: 8640
    fsGroupChangePolicy: OnRootMismatch  # or each start would walk all the blobs
    seccompProfile: {type: RuntimeDefault}

# The one pod.
serve:
  volume:
    size: 50Gi
    storageClass: ""  # the cluster's default
    existingClaim: ""
  resources: {requests: {cpu: 250m, memory: 512Mi}}
  env: []

# The four services.
gateway:
  replicas: 2
  resources: {requests: {cpu: 100m, memory: 256Mi}}
  env: []
scheduler:
  replicas: 2  # one leads, and the others stand by
  resources: {requests: {cpu: 100m, memory: 256Mi}}
  env: []
archiver:
  replicas: 2
  serviceAccountName: ""  # one of yours that the cloud lets into S3, in place of keys
  resources: {requests: {cpu: 100m, memory: 256Mi}}
  env: []
executor:
  replicas: 1  # each keeps up to `slots` jobs in flight
  resources: {requests: {cpu: 100m, memory: 512Mi}}
  env: []
