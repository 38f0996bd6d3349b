# For `promtool test rules`. In each test the namespace "sick" has the fault, and "well" comes near it. The alert must
# be quiet at first, and then fire for "sick" alone.
rule_files:
  - ../helm/tickmesh/alerts.yaml
evaluation_interval: 1m
tests:
  - name: TickmeshTargetDown
    interval: 1m
    input_series:
      - series: up{namespace="sick", instance="a", job="sick"}
        values: 1x9 0x20
      - series: tickmesh_build_info{namespace="sick", instance="a", job="sick"}
        values: 1x9 stale
      - series: up{namespace="well", instance="a", job="well"}
        values: 1x9 0 1x20
      - series: tickmesh_build_info{namespace="well", instance="a", job="well"}
        values: 1x30
      - series: up{namespace="well", instance="a", job="not-tickmesh"}
        values: 0x30
    alert_rule_test:
      - {alertname: TickmeshTargetDown, eval_time: 12m, exp_alerts: []}
      - alertname: TickmeshTargetDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: sick, instance: a, job: sick}
            exp_annotations:
              summary: "Prometheus cannot scrape a."
              runbook: docs/runbook.md#tickmeshtargetdown

  - name: TickmeshControlAbsent
    interval: 1m
    input_series:
      - series: tickmesh_control_database_up{namespace="sick"}
        values: 1x9 stale
      - series: tickmesh_build_info{namespace="sick"}
        values: 1x30
      - series: tickmesh_control_database_up{namespace="well"}
        values: 1x30
      - series: tickmesh_build_info{namespace="well"}
        values: 1x30
    alert_rule_test:
      - {alertname: TickmeshControlAbsent, eval_time: 11m, exp_alerts: []}
      - alertname: TickmeshControlAbsent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: sick}
            exp_annotations:
              summary: "No replica of control is reporting."
              runbook: docs/runbook.md#tickmeshcontrolabsent

  - name: TickmeshControlAbsent when nothing is scraped
    interval: 1m
    alert_rule_test:
      - alertname: TickmeshControlAbsent
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No replica of control is reporting."
              runbook: docs/runbook.md#tickmeshcontrolabsent

  - name: TickmeshDatabaseDown
    interval: 1m
    input_series:
      - series: tickmesh_control_database_up{namespace="sick", instance="a"}
        values: 1x9 0x20
      - series: tickmesh_control_database_up{namespace="sick", instance="b"}
        values: 1x30
      - series: tickmesh_control_database_up{namespace="well", instance="a"}
        values: 1x9 0 1x20
      - series: tickmesh_control_database_up{namespace="well", instance="b"}
        values: 1x30
    alert_rule_test:
      - {alertname: TickmeshDatabaseDown, eval_time: 10m, exp_alerts: []}
      - alertname: TickmeshDatabaseDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: sick}
            exp_annotations:
              summary: "Control cannot reach the database."
              runbook: docs/runbook.md#tickmeshdatabasedown

  - name: TickmeshNoGateway
    interval: 1m
    input_series:
      - series: tickmesh_control_servers{namespace="sick", kind="gateway"}
        values: 2x9 0x20
      - series: tickmesh_control_servers{namespace="sick", kind="zone"}
        values: 2x30
      - series: tickmesh_control_servers{namespace="well", kind="gateway"}
        values: 2x9 1x20
      - series: tickmesh_control_servers{namespace="well", kind="zone"}
        values: 0x30
    alert_rule_test:
      - {alertname: TickmeshNoGateway, eval_time: 10m, exp_alerts: []}
      - alertname: TickmeshNoGateway
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: sick}
            exp_annotations:
              summary: "No gateway is running, so nobody can play."
              runbook: docs/runbook.md#tickmeshnogateway

  - name: TickmeshZonesWaiting
    interval: 1m
    input_series:
      - series: tickmesh_control_zones{namespace="sick", state="waiting"}
        values: 0x9 2x20
      - series: tickmesh_control_zones{namespace="sick", state="running"}
        values: 4x9 2x20
      - series: tickmesh_control_zones{namespace="well", state="waiting"}
        values: 0x9 2 0x20
      - series: tickmesh_control_zones{namespace="well", state="running"}
        values: 4x30
    alert_rule_test:
      - {alertname: TickmeshZonesWaiting, eval_time: 10m, exp_alerts: []}
      - alertname: TickmeshZonesWaiting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: sick}
            exp_annotations:
              summary: "Zones that no server runs: 2."
              runbook: docs/runbook.md#tickmeshzoneswaiting

  - name: TickmeshServerLost
    interval: 1m
    input_series:
      - series: tickmesh_control_changes_total{namespace="sick", kind="expire"}
        values: 0x14 1x15
      - series: tickmesh_control_changes_total{namespace="sick", kind="aim"}
        values: 0x30
      - series: tickmesh_control_changes_total{namespace="well", kind="expire"}
        values: 1x30
      - series: tickmesh_control_changes_total{namespace="well", kind="aim"}
        values: 0+1x30
    alert_rule_test:
      - {alertname: TickmeshServerLost, eval_time: 14m, exp_alerts: []}
      - alertname: TickmeshServerLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: sick}
            exp_annotations:
              summary: "A server stopped without handing over its work."
              runbook: docs/runbook.md#tickmeshserverlost

  - name: TickmeshServersRefused
    interval: 1m
    input_series:
      - series: tickmesh_control_refused_servers_total{namespace="sick"}
        values: 0x14 5+5x15
      - series: tickmesh_control_refused_servers_total{namespace="well"}
        values: 5x30
    alert_rule_test:
      - {alertname: TickmeshServersRefused, eval_time: 14m, exp_alerts: []}
      - alertname: TickmeshServersRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: sick}
            exp_annotations:
              summary: "Control is refusing a server that does not match the cluster."
              runbook: docs/runbook.md#tickmeshserversrefused

  - name: TickmeshHeartbeatsFailing
    interval: 1m
    input_series:
      - series: tickmesh_heartbeat_failures_total{namespace="sick", instance="a"}
        values: 0+60x30
      - series: tickmesh_heartbeat_failures_total{namespace="well", instance="a"}
        values: 0+3x30
    alert_rule_test:
      - {alertname: TickmeshHeartbeatsFailing, eval_time: 4m, exp_alerts: []}
      - alertname: TickmeshHeartbeatsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: sick, instance: a}
            exp_annotations:
              summary: "a keeps failing to reach control."
              runbook: docs/runbook.md#tickmeshheartbeatsfailing

  - name: TickmeshZonePanicked
    interval: 1m
    input_series:
      - series: tickmesh_zone_zone_panics_total{namespace="sick", instance="a"}
        values: 0x14 1x15
      - series: tickmesh_zone_zone_panics_total{namespace="well", instance="a"}
        values: 1x30
    alert_rule_test:
      - {alertname: TickmeshZonePanicked, eval_time: 14m, exp_alerts: []}
      - alertname: TickmeshZonePanicked
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: sick, instance: a}
            exp_annotations:
              summary: "A zone on a panicked."
              runbook: docs/runbook.md#tickmeshzonepanicked

  - name: TickmeshTicksLate
    interval: 1m
    input_series:
      - series: tickmesh_zone_late_ticks_total{namespace="sick", instance="a"}
        values: 0+108x30
      - series: tickmesh_zone_ticks_total{namespace="sick", instance="a"}
        values: 0+1800x30
      - series: tickmesh_zone_late_ticks_total{namespace="well", instance="a"}
        values: 0+72x30
      - series: tickmesh_zone_ticks_total{namespace="well", instance="a"}
        values: 0+1800x30
    alert_rule_test:
      - {alertname: TickmeshTicksLate, eval_time: 4m, exp_alerts: []}
      - alertname: TickmeshTicksLate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: sick, instance: a}
            exp_annotations:
              summary: "Over 5% of ticks run late on a."
              runbook: docs/runbook.md#tickmeshtickslate

  - name: TickmeshTicksSkipped
    interval: 1m
    input_series:
      - series: tickmesh_zone_skipped_ticks_total{namespace="sick", instance="a"}
        values: 0+60x30
      - series: tickmesh_zone_skipped_ticks_total{namespace="well", instance="a"}
        values: 0x17 300x12
    alert_rule_test:
      - {alertname: TickmeshTicksSkipped, eval_time: 4m, exp_alerts: []}
      - alertname: TickmeshTicksSkipped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: sick, instance: a}
            exp_annotations:
              summary: "a is too slow to run every tick."
              runbook: docs/runbook.md#tickmeshticksskipped

  - name: TickmeshZoneOverloaded
    interval: 1m
    input_series:
      - series: tickmesh_zone_overload_refusals_total{namespace="sick", instance="a"}
        values: 0x4 1+1x25
      - series: tickmesh_zone_overload_refusals_total{namespace="well", instance="a"}
        values: 0x18 50x11
    alert_rule_test:
      - {alertname: TickmeshZoneOverloaded, eval_time: 6m, exp_alerts: []}
      - alertname: TickmeshZoneOverloaded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: sick, instance: a}
            exp_annotations:
              summary: "A zone on a cannot hold its tick, and refuses logins."
              runbook: docs/runbook.md#tickmeshzoneoverloaded

  - name: TickmeshDownstreamLoss
    interval: 1m
    input_series:
      - series: tickmesh_zone_downstream_lost_packets_total{namespace="sick"}
        values: 0+7200x30
      - series: tickmesh_zone_downstream_delivered_packets_total{namespace="sick"}
        values: 0+52800x30
      - series: tickmesh_zone_downstream_lost_packets_total{namespace="well"}
        values: 0+5700x30
      - series: tickmesh_zone_downstream_delivered_packets_total{namespace="well"}
        values: 0+54300x30
      - series: tickmesh_zone_downstream_lost_packets_total{namespace="one-bad-link"}
        values: 0+900x30
      - series: tickmesh_zone_downstream_delivered_packets_total{namespace="one-bad-link"}
        values: 0+900x30
    alert_rule_test:
      - {alertname: TickmeshDownstreamLoss, eval_time: 9m, exp_alerts: []}
      - alertname: TickmeshDownstreamLoss
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: sick}
            exp_annotations:
              summary: "Over 10% of packets to clients are lost."
              runbook: docs/runbook.md#tickmeshdownstreamloss

  - name: TickmeshUpstreamLoss
    interval: 1m
    input_series:
      - series: tickmesh_zone_upstream_lost_packets_total{namespace="sick"}
        values: 0+7200x30
      - series: tickmesh_zone_upstream_delivered_packets_total{namespace="sick"}
        values: 0+52800x30
      - series: tickmesh_zone_upstream_lost_packets_total{namespace="well"}
        values: 0+5700x30
      - series: tickmesh_zone_upstream_delivered_packets_total{namespace="well"}
        values: 0+54300x30
      - series: tickmesh_zone_upstream_lost_packets_total{namespace="one-bad-link"}
        values: 0+900x30
      - series: tickmesh_zone_upstream_delivered_packets_total{namespace="one-bad-link"}
        values: 0+900x30
    alert_rule_test:
      - {alertname: TickmeshUpstreamLoss, eval_time: 9m, exp_alerts: []}
      - alertname: TickmeshUpstreamLoss
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: sick}
            exp_annotations:
              summary: "Over 10% of packets from clients are lost."
              runbook: docs/runbook.md#tickmeshupstreamloss

  - name: TickmeshInputsStarved
    interval: 1m
    input_series:
      - series: tickmesh_zone_starved_ticks_total{namespace="sick"}
        values: 0+3600x30
      - series: tickmesh_zone_player_ticks_total{namespace="sick"}
        values: 0+60000x30
      - series: tickmesh_zone_starved_ticks_total{namespace="well"}
        values: 0+2400x30
      - series: tickmesh_zone_player_ticks_total{namespace="well"}
        values: 0+60000x30
    alert_rule_test:
      - {alertname: TickmeshInputsStarved, eval_time: 9m, exp_alerts: []}
      - alertname: TickmeshInputsStarved
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: sick}
            exp_annotations:
              summary: "Over 5% of player ticks have no input."
              runbook: docs/runbook.md#tickmeshinputsstarved

  - name: TickmeshGatewayNearlyFull
    interval: 1m
    input_series:
      - series: tickmesh_gateway_clients{namespace="sick", instance="a"}
        values: 900x30
      - series: tickmesh_gateway_max_clients{namespace="sick", instance="a"}
        values: 1000x30
      - series: tickmesh_gateway_clients{namespace="well", instance="a"}
        values: 800x30
      - series: tickmesh_gateway_max_clients{namespace="well", instance="a"}
        values: 1000x30
    alert_rule_test:
      - {alertname: TickmeshGatewayNearlyFull, eval_time: 4m, exp_alerts: []}
      - alertname: TickmeshGatewayNearlyFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: sick, instance: a}
            exp_annotations:
              summary: "Gateway a is over 85% full."
              runbook: docs/runbook.md#tickmeshgatewaynearlyfull

  - name: TickmeshLinkDropping
    interval: 1m
    input_series:
      - series: tickmesh_link_dropped_total{namespace="sick", instance="a"}
        values: 0+600x30
      - series: tickmesh_link_dropped_total{namespace="well", instance="a"}
        values: 0x17 5000x12
    alert_rule_test:
      - {alertname: TickmeshLinkDropping, eval_time: 4m, exp_alerts: []}
      - alertname: TickmeshLinkDropping
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: sick, instance: a}
            exp_annotations:
              summary: "a is dropping messages for another server."
              runbook: docs/runbook.md#tickmeshlinkdropping

  - name: TickmeshCheckpointsFailing
    interval: 1m
    input_series:
      - series: tickmesh_zone_failed_checkpoints_total{namespace="sick", instance="a"}
        values: 0+20x30
      - series: tickmesh_zone_failed_checkpoints_total{namespace="well", instance="a"}
        values: 0x18 1x11
    alert_rule_test:
      - {alertname: TickmeshCheckpointsFailing, eval_time: 2m, exp_alerts: []}
      - alertname: TickmeshCheckpointsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: sick, instance: a}
            exp_annotations:
              summary: "a cannot save its zones."
              runbook: docs/runbook.md#tickmeshcheckpointsfailing

  - name: TickmeshRowsFailing
    interval: 1m
    input_series:
      - series: tickmesh_zone_failed_rows_total{namespace="sick"}
        values: 0x14 1x15
      - series: tickmesh_zone_failed_rows_total{namespace="well"}
        values: 1x30
    alert_rule_test:
      - {alertname: TickmeshRowsFailing, eval_time: 14m, exp_alerts: []}
      - alertname: TickmeshRowsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: sick}
            exp_annotations:
              summary: "Some entities cannot be saved or read back."
              runbook: docs/runbook.md#tickmeshrowsfailing

  - name: TickmeshEntitiesUnloadable
    interval: 1m
    input_series:
      - series: tickmesh_zone_unloadable_entities{namespace="sick", instance="a", zone="west"}
        values: 0x9 1x110
      - series: tickmesh_zone_unloadable_entities{namespace="sick", instance="b", zone="west"}
        values: 0x120
      - series: tickmesh_zone_unloadable_entities{namespace="sick", instance="b", zone="east"}
        values: 0x120
      - series: tickmesh_zone_unloadable_entities{namespace="well", instance="a", zone="west"}
        values: 3x4 0x115
    alert_rule_test:
      - {alertname: TickmeshEntitiesUnloadable, eval_time: 9m, exp_alerts: []}
      - alertname: TickmeshEntitiesUnloadable
        eval_time: 10m
        exp_alerts: &west_unloadable
          - exp_labels: {severity: critical, namespace: sick, zone: west}
            exp_annotations:
              summary: "Zone west cannot load some of its saved entities."
              runbook: docs/runbook.md#tickmeshentitiesunloadable
      - {alertname: TickmeshEntitiesUnloadable, eval_time: 2h, exp_alerts: *west_unloadable}

  - name: TickmeshEntitiesUnloadable from the first scrape, through a move, until it is mended
    interval: 1m
    input_series:
      - series: tickmesh_zone_unloadable_entities{namespace="sick", instance="a", zone="west"}
        values: 2x9 stale
      - series: tickmesh_zone_unloadable_entities{namespace="sick", instance="b", zone="west"}
        values: 0x10 2x8 0x10
    alert_rule_test:
      - {alertname: TickmeshEntitiesUnloadable, eval_time: 0m, exp_alerts: *west_unloadable}
      - {alertname: TickmeshEntitiesUnloadable, eval_time: 10m, exp_alerts: *west_unloadable}
      - {alertname: TickmeshEntitiesUnloadable, eval_time: 19m, exp_alerts: *west_unloadable}
      - {alertname: TickmeshEntitiesUnloadable, eval_time: 22m, exp_alerts: []}

  - name: TickmeshDatabaseSlow
    interval: 1m
    input_series:
      - series: tickmesh_store_request_seconds_bucket{namespace="sick", le="1"}
        values: 0+950x30
      - series: tickmesh_store_request_seconds_bucket{namespace="sick", le="5"}
        values: 0+1000x30
      - series: tickmesh_store_request_seconds_bucket{namespace="sick", le="+Inf"}
        values: 0+1000x30
      - series: tickmesh_store_request_seconds_bucket{namespace="well", le="1"}
        values: 0+995x30
      - series: tickmesh_store_request_seconds_bucket{namespace="well", le="5"}
        values: 0+1000x30
      - series: tickmesh_store_request_seconds_bucket{namespace="well", le="+Inf"}
        values: 0+1000x30
    alert_rule_test:
      - {alertname: TickmeshDatabaseSlow, eval_time: 9m, exp_alerts: []}
      - alertname: TickmeshDatabaseSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: sick}
            exp_annotations:
              summary: "Over 1% of database requests take more than a second."
              runbook: docs/runbook.md#tickmeshdatabaseslow

  - name: TickmeshLedgerRetrying
    interval: 1m
    input_series:
      - series: tickmesh_zone_ledger_retries_total{namespace="sick"}
        values: 0+30x30
      - series: tickmesh_zone_ledger_retries_total{namespace="well"}
        values: 0x18 4x11
    alert_rule_test:
      - {alertname: TickmeshLedgerRetrying, eval_time: 4m, exp_alerts: []}
      - alertname: TickmeshLedgerRetrying
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: sick}
            exp_annotations:
              summary: "Ledger transfers or payments keep getting no answer."
              runbook: docs/runbook.md#tickmeshledgerretrying

  - name: TickmeshActorMessagesWaiting
    interval: 1m
    input_series:
      - series: tickmesh_zone_actor_lag_seconds{namespace="sick", instance="a"}
        values: 0+60x30
      - series: tickmesh_zone_actor_lag_seconds{namespace="sick", instance="b"}
        values: 0x30
      - series: tickmesh_zone_actor_lag_seconds{namespace="well", instance="a"}
        values: 9x17 60x2 9x9
      - series: tickmesh_zone_actor_lag_seconds{namespace="well", instance="b"}
        values: 9x30
    alert_rule_test:
      - {alertname: TickmeshActorMessagesWaiting, eval_time: 5m, exp_alerts: []}
      - alertname: TickmeshActorMessagesWaiting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: sick}
            exp_annotations:
              summary: "Messages for a shared actor wait for over 10 s."
              runbook: docs/runbook.md#tickmeshactormessageswaiting

  - name: TickmeshPublishStuck
    interval: 1m
    input_series:
      - series: tickmesh_control_world_publishing{namespace="sick", instance="a"}
        values: 1x30
      - series: tickmesh_control_world_publishing{namespace="well", instance="a"}
        values: 0x9 1x15 0x5
    alert_rule_test:
      - {alertname: TickmeshPublishStuck, eval_time: 15m, exp_alerts: []}
      - alertname: TickmeshPublishStuck
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: sick}
            exp_annotations:
              summary: "Some server has not gone over to the published world."
              runbook: docs/runbook.md#tickmeshpublishstuck

  - name: TickmeshLogDropping
    interval: 1m
    input_series:
      - series: tickmesh_log_dropped_lines_total{namespace="sick", instance="a"}
        values: 0x4 1+1x25
      - series: tickmesh_log_dropped_lines_total{namespace="well", instance="a"}
        values: 0x16 500x13
    alert_rule_test:
      - {alertname: TickmeshLogDropping, eval_time: 6m, exp_alerts: []}
      - alertname: TickmeshLogDropping
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: sick, instance: a}
            exp_annotations:
              summary: "a is dropping lines of its log."
              runbook: docs/runbook.md#tickmeshlogdropping
