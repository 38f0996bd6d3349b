image:
  # Built from deploy/Dockerfile. Any image will do that has `tickmesh` on its PATH, and /bin/sh.
  repository: tickmesh
  # Empty is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Keys of Secrets that you create. The chart holds no secret.
secrets:
  # Shared by all services; 32 characters or more.
  cluster: {name: tickmesh, key: secret}
  # Accepted too, while you change that one. docs/kubernetes.md has the steps.
  second: null
  # Control's first admin key; 16 characters or more.
  apiKey: {name: tickmesh, key: api-key}
  # postgres://user:password@host/database?sslmode=verify-full&sslrootcert=system
  # For a private authority, give sslrootcert a file from extraVolumes.
  database: {name: tickmesh, key: database}

database:
  # For each control and zone pod.
  connections: 8

world:
  # A built-in world or a path in the image. With a volume, a path within that volume. A world that has been published
  # since runs in its place.
  path: frontier
  # Any volume source, such as {persistentVolumeClaim: {claimName: levels}}.
  volume: {}

# Runs no pod but keeps the Services, and so the addresses. For a cut-over.
stopped: false

# TLS on every gRPC link.
tls:
  enabled: false
  # A Secret with tls.crt, tls.key and ca.crt.
  secretName: tickmesh-tls
  # The name in the certificate. Empty is control's Service: NAME-control.NAMESPACE.svc
  name: ""

log:
  format: json
  filter: info

# A drain takes at most 10 s, and control first waits 5 s for its Service to forget it.
terminationGracePeriodSeconds: 30

control:
  replicas: 2
  # Any of bufferTicks, maxRewind, crowdLimit, crowdKbitS, snapshotBytes, grace,
  # zoneCapacity, worldCapacity, splitPlayers, maxParts, recordingMib, maxInstances and instancesPerPlayer.
  # Also ledgerRetention and auditRetention, such as 90d; read docs/storage.md before you set those.
  settings: {}
  service:
    type: ClusterIP
    annotations: {}
  minReadySeconds: 0
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

zone:
  # Unless autoscaling is on.
  replicas: 2
  # Follows tickmesh_zone_busy_ratio, which a custom-metrics adapter must serve. docs/kubernetes.md has its rule.
  autoscaling:
    enabled: false
    # At least 2, so that an evicted server's zones have somewhere to go.
    minReplicas: 2
    maxReplicas: 10
    # The mean over the zone pods. Keep it under 0.5: a long tick splits a zone only while some server is below that.
    targetBusyRatio: 0.45
  # Threads that run zones. Keep it near the CPU request.
  threads: 2
  # Holds navigation meshes. Empty is an emptyDir, so each new pod builds its own. Any volume source will do that every
  # zone pod can write at once, such as {persistentVolumeClaim: {claimName: meshes}}.
  cacheVolume: {}
  # Holds the recordings that panics and the rules write. Empty is an emptyDir of at most 64Gi, which goes with its pod.
  # Any volume source will do. A pod whose emptyDir passes its sizeLimit is evicted, so read docs/kubernetes.md before
  # you give a smaller one.
  recordingsVolume: {}
  # Lets one drain finish before the next begins.
  minReadySeconds: 10
  # The schema refuses a CPU limit: throttling stalls a tick for longer than the tick lasts.
  resources:
    requests: {cpu: "1", memory: 512Mi}
    limits: {memory: 2Gi}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

gateway:
  # The public UDP address of each gateway, as {host, ip, port, webPort, annotations}. At least two, so that one can
  # take the other's clients. `webPort` is 1000 above `port` unless you give it. A gateway announces `host`, a DNS
  # name in lower case, or else `ip`, or else its node's IP. Under NodePort, the ports are node ports. A gateway whose
  # `host` does not resolve exits, and is restarted until it does.
  addresses:
    - port: 30777
    - port: 30778
  # Empty is one for each address. Lower it before you remove an address, so that its gateway can drain.
  replicas: null
  # Parallel replaces each lost gateway at once. OrderedReady first waits for all gateways before it to be ready.
  # Empty keeps what is installed, and is Parallel for a new install. `helm template` and Argo CD cannot see what is
  # installed, so there empty is OrderedReady: set Parallel. docs/kubernetes.md shows how to switch a running world.
  podManagementPolicy: ""
  maxClients: 20000
  # Serves worlds, WebSocket and WebTransport at each gateway's `webPort`, over both TCP and UDP. Without it no browser
  # can play, and no client can follow a published change of geometry.
  web:
    enabled: false
    # A Secret with tls.crt and tls.key for every gateway's `host`. A page on HTTPS needs that for WebSocket and packs.
    tlsSecretName: ""
    # The origins of your pages, such as https://play.example.com.
    origins: []
    # The URL of a CDN or an Ingress that you put in front of the Service NAME-packs. Empty has each gateway serve them.
    packsUrl: ""
    # What one address may download in a minute. Behind a packsUrl, many players share an address, so set 0 for no limit.
    mibPerMinute: 256
  service:
    # NodePort or LoadBalancer.
    type: NodePort
    # Local keeps the players' addresses and saves a hop.
    externalTrafficPolicy: Local
    # Asks the load balancer for each `ip` through spec.loadBalancerIP. Turn it off where an annotation does that.
    requestIP: true
    loadBalancerClass: ""
    annotations: {}
  # How long a new gateway runs before it counts as ready, and the next may stop. Cover a load balancer's health check.
  minReadySeconds: 15
  # The schema refuses a CPU limit here too.
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Each list holds NetworkPolicy peers. An empty one allows nobody.
networkPolicy:
  enabled: true
  # Who may reach control's API and live map: your backend and your operators.
  adminFrom:
    - podSelector: {}
  # Who may reach the HTTP ports, which serve /metrics.
  metricsFrom:
    - namespaceSelector: {}
  databaseTo:
    - namespaceSelector: {}
    - ipBlock: {cidr: 0.0.0.0/0}
  databasePort: 5432

monitoring:
  # These two need the Prometheus Operator's CRDs. Give them the labels that your Prometheus selects.
  serviceMonitor:
    enabled: false
    interval: 15s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # One ConfigMap for each dashboard, labelled for Grafana's sidecar.
  dashboards:
    enabled: true
    labels: {grafana_dashboard: "1"}
    annotations: {}

# Added to every pod, for instance to mount the database's root certificate.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
