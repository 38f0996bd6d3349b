image: {repository: registry.example/game, tag: "1.2", pullSecrets: [registry]}
secrets:
  database: {name: postgres-app, key: uri}
world:
  path: isle/world.toml
  volume: {persistentVolumeClaim: {claimName: levels, readOnly: true}}
tls: {enabled: true}
control:
  settings:
    {bufferTicks: 3, maxRewind: 1s, crowdLimit: 100, crowdKbitS: 300, snapshotBytes: 900, grace: 30s,
     zoneCapacity: 1000000, splitPlayers: 500, maxParts: 8, recordingMib: 48}
  service: {type: LoadBalancer, annotations: {example.com/internal: "true"}}
  podAnnotations: {example.com/owner: ops}
zone:
  replicas: 4
  autoscaling: {enabled: true, minReplicas: 3, maxReplicas: 20}
  cacheVolume: {persistentVolumeClaim: {claimName: meshes}}
  recordingsVolume: {persistentVolumeClaim: {claimName: recordings}}
  priorityClassName: game
  nodeSelector: {pool: game}
  tolerations: [{key: pool, value: game, effect: NoSchedule}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]}]
gateway:
  replicas: 2
  addresses: [{ip: 192.0.2.1, port: 30001}, {ip: 192.0.2.1, port: 30002}, {ip: 192.0.2.1, port: 30003}]
  service: {externalTrafficPolicy: Cluster}
networkPolicy:
  adminFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: backend}}}]
  databaseTo: [{ipBlock: {cidr: 10.1.0.0/24}}]
monitoring:
  serviceMonitor: {enabled: true, labels: {release: prometheus}}
  prometheusRule: {enabled: true, labels: {release: prometheus}}
  dashboards: {annotations: {grafana_folder: tickmesh}}
extraEnv: [{name: RUST_BACKTRACE, value: "1"}]
extraVolumes: [{name: database-ca, configMap: {name: database-ca}}]
extraVolumeMounts: [{name: database-ca, mountPath: /etc/database, readOnly: true}]
