# Prometheus alert rules. Each has an entry in docs/runbook.md and a test in deploy/monitoring/alerts.test.yaml.
# Each expression ends in its threshold, so that checks/monitoring.py can run the rest against a healthy cluster.
groups:
  - name: tickmesh
    rules:
      - alert: TickmeshTargetDown
        expr: (up and on (job, instance) last_over_time(tickmesh_build_info[1d])) < 1
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: "Prometheus cannot scrape {{ $labels.instance }}."
          runbook: docs/runbook.md#tickmeshtargetdown

      - alert: TickmeshControlAbsent
        expr: |-
          (
            count by (namespace) (tickmesh_control_database_up)
            or 0 * count by (namespace) (tickmesh_build_info)
            or on () vector(0)
          ) < 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No replica of control is reporting."
          runbook: docs/runbook.md#tickmeshcontrolabsent

      - alert: TickmeshDatabaseDown
        expr: min by (namespace) (tickmesh_control_database_up) < 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Control cannot reach the database."
          runbook: docs/runbook.md#tickmeshdatabasedown

      - alert: TickmeshNoGateway
        expr: max by (namespace) (tickmesh_control_servers{kind="gateway"}) < 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "No gateway is running, so nobody can play."
          runbook: docs/runbook.md#tickmeshnogateway

      - alert: TickmeshZonesWaiting
        expr: max by (namespace) (tickmesh_control_zones{state="waiting"}) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Zones that no server runs: {{ $value }}."
          runbook: docs/runbook.md#tickmeshzoneswaiting

      - alert: TickmeshServerLost
        expr: sum by (namespace) (increase(tickmesh_control_changes_total{kind="expire"}[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "A server stopped without handing over its work."
          runbook: docs/runbook.md#tickmeshserverlost

      - alert: TickmeshServersRefused
        expr: sum by (namespace) (increase(tickmesh_control_refused_servers_total[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "Control is refusing a server that does not match the cluster."
          runbook: docs/runbook.md#tickmeshserversrefused

      - alert: TickmeshHeartbeatsFailing
        expr: sum by (namespace, instance) (rate(tickmesh_heartbeat_failures_total[5m])) > 0.1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} keeps failing to reach control."
          runbook: docs/runbook.md#tickmeshheartbeatsfailing

      - alert: TickmeshZonePanicked
        expr: sum by (namespace, instance) (increase(tickmesh_zone_zone_panics_total[10m])) > 0
        labels:
          severity: critical
        annotations:
          summary: "A zone on {{ $labels.instance }} panicked."
          runbook: docs/runbook.md#tickmeshzonepanicked

      - alert: TickmeshTicksLate
        expr: |-
          sum by (namespace, instance) (rate(tickmesh_zone_late_ticks_total[5m]))
          / clamp_min(sum by (namespace, instance) (rate(tickmesh_zone_ticks_total[5m])), 1) > 0.05
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Over 5% of ticks run late on {{ $labels.instance }}."
          runbook: docs/runbook.md#tickmeshtickslate

      - alert: TickmeshTicksSkipped
        expr: sum by (namespace, instance) (rate(tickmesh_zone_skipped_ticks_total[2m])) > 0.5
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is too slow to run every tick."
          runbook: docs/runbook.md#tickmeshticksskipped

      - alert: TickmeshZoneOverloaded
        expr: sum by (namespace, instance) (rate(tickmesh_zone_overload_refusals_total[2m])) > 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "A zone on {{ $labels.instance }} cannot hold its tick, and refuses logins."
          runbook: docs/runbook.md#tickmeshzoneoverloaded

      - alert: TickmeshDownstreamLoss
        expr: |-
          sum by (namespace) (rate(tickmesh_zone_downstream_lost_packets_total[5m]))
          / clamp_min(
            sum by (namespace) (rate(tickmesh_zone_downstream_lost_packets_total[5m]))
            + sum by (namespace) (rate(tickmesh_zone_downstream_delivered_packets_total[5m])),
            300
          ) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Over 10% of packets to clients are lost."
          runbook: docs/runbook.md#tickmeshdownstreamloss

      - alert: TickmeshUpstreamLoss
        expr: |-
          sum by (namespace) (rate(tickmesh_zone_upstream_lost_packets_total[5m]))
          / clamp_min(
            sum by (namespace) (rate(tickmesh_zone_upstream_lost_packets_total[5m]))
            + sum by (namespace) (rate(tickmesh_zone_upstream_delivered_packets_total[5m])),
            300
          ) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Over 10% of packets from clients are lost."
          runbook: docs/runbook.md#tickmeshupstreamloss

      - alert: TickmeshInputsStarved
        expr: |-
          sum by (namespace) (rate(tickmesh_zone_starved_ticks_total[5m]))
          / clamp_min(sum by (namespace) (rate(tickmesh_zone_player_ticks_total[5m])), 300) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Over 5% of player ticks have no input."
          runbook: docs/runbook.md#tickmeshinputsstarved

      - alert: TickmeshGatewayNearlyFull
        expr: max by (namespace, instance) (tickmesh_gateway_clients / tickmesh_gateway_max_clients) > 0.85
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Gateway {{ $labels.instance }} is over 85% full."
          runbook: docs/runbook.md#tickmeshgatewaynearlyfull

      - alert: TickmeshLinkDropping
        expr: sum by (namespace, instance) (rate(tickmesh_link_dropped_total[2m])) > 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is dropping messages for another server."
          runbook: docs/runbook.md#tickmeshlinkdropping

      - alert: TickmeshCheckpointsFailing
        expr: sum by (namespace, instance) (rate(tickmesh_zone_failed_checkpoints_total[2m])) > 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot save its zones."
          runbook: docs/runbook.md#tickmeshcheckpointsfailing

      - alert: TickmeshRowsFailing
        expr: sum by (namespace) (increase(tickmesh_zone_failed_rows_total[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "Some entities cannot be saved or read back."
          runbook: docs/runbook.md#tickmeshrowsfailing

      # A zone that moves or restarts reports none until it has tried them again, which the window bridges.
      - alert: TickmeshEntitiesUnloadable
        expr: max by (namespace, zone) (max_over_time(tickmesh_zone_unloadable_entities[2m])) > 0
        labels:
          severity: critical
        annotations:
          summary: "Zone {{ $labels.zone }} cannot load some of its saved entities."
          runbook: docs/runbook.md#tickmeshentitiesunloadable

      - alert: TickmeshDatabaseSlow
        expr: histogram_quantile(0.99, sum by (namespace, le) (rate(tickmesh_store_request_seconds_bucket[5m]))) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Over 1% of database requests take more than a second."
          runbook: docs/runbook.md#tickmeshdatabaseslow

      - alert: TickmeshLedgerRetrying
        expr: sum by (namespace) (rate(tickmesh_zone_ledger_retries_total[2m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Ledger transfers or payments keep getting no answer."
          runbook: docs/runbook.md#tickmeshledgerretrying

      # Every zone server reports the wait of the whole cluster. After 3 s any server takes an actor over.
      - alert: TickmeshActorMessagesWaiting
        expr: max by (namespace) (tickmesh_zone_actor_lag_seconds) > 10
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Messages for a shared actor wait for over 10 s."
          runbook: docs/runbook.md#tickmeshactormessageswaiting

      # A publish that a server does not load is given up after 15 minutes.
      - alert: TickmeshPublishStuck
        expr: max by (namespace) (tickmesh_control_world_publishing) > 0
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: "Some server has not gone over to the published world."
          runbook: docs/runbook.md#tickmeshpublishstuck

      - alert: TickmeshLogDropping
        expr: sum by (namespace, instance) (rate(tickmesh_log_dropped_lines_total[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is dropping lines of its log."
          runbook: docs/runbook.md#tickmeshlogdropping
