# Each case has two clusters: shoal-bad must raise the alert, and shoal-fine, which
# comes close, must not. Samples are a minute apart.
rule_files: [alerts.yml]
tests:
  - name: SlotsDown
    interval: 1m
    input_series:
      - {series: 'shoal_cluster_slots_failed{job="shoal-bad"}', values: 5461x40}
      - {series: 'shoal_cluster_slots_failed{job="shoal-fine"}', values: 0 5461 0x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalSlotsDown", alertstate="firing"})
        eval_time: 2m
        exp_samples: &bad [{labels: '{job="shoal-bad"}', value: 1}]

  - name: SlotsUnassigned
    interval: 1m
    input_series:
      - {series: 'shoal_cluster_slots_assigned{job="shoal-bad"}', values: 16383x40}
      - {series: 'shoal_cluster_slots_assigned{job="shoal-fine"}', values: 0 0 16384x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalSlotsUnassigned", alertstate="firing"})
        eval_time: 6m
        exp_samples: *bad

  - name: ClusterDown
    interval: 1m
    input_series:
      - {series: 'shoal_cluster_down{job="shoal-bad"}', values: 1x40}
      - {series: 'shoal_cluster_slots_assigned{job="shoal-bad"}', values: 16384x40}
      - {series: 'shoal_cluster_down{job="shoal-fine"}', values: 1x40}
      - {series: 'shoal_cluster_slots_assigned{job="shoal-fine"}', values: 0x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalClusterDown", alertstate="firing"})
        eval_time: 2m
        exp_samples: *bad

  - name: NoLeader
    interval: 1m
    input_series:
      - {series: 'shoal_cluster_has_leader{job="shoal-bad"}', values: 0x40}
      - {series: 'shoal_cluster_has_leader{job="shoal-fine"}', values: 1 0 1x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalNoLeader", alertstate="firing"})
        eval_time: 2m
        exp_samples: *bad

  - name: Split
    interval: 1m
    input_series:
      - {series: 'shoal_cluster_split{job="shoal-bad"}', values: 1x40}
      - {series: 'shoal_cluster_split{job="shoal-fine"}', values: 0x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalSplit", alertstate="firing"})
        eval_time: 0m
        exp_samples: *bad

  - name: WritesLost
    interval: 1m
    input_series:
      - {series: 'shoal_cluster_unreviewed_losses{job="shoal-bad"}', values: 0 1x40}
      - {series: 'shoal_cluster_unreviewed_losses{job="shoal-fine"}', values: 1 0x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalWritesLost", alertstate="firing"})
        eval_time: 1m
        exp_samples: *bad

  - name: KeysSetAside
    interval: 1m
    input_series:
      - {series: 'shoal_set_aside_files{job="shoal-bad"}', values: 0 1x40}
      - {series: 'shoal_set_aside_files{job="shoal-fine"}', values: 1 0x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalKeysSetAside", alertstate="firing"})
        eval_time: 1m
        exp_samples: *bad

  - name: KeysInDoubt
    interval: 1m
    input_series:
      - {series: 'shoal_cross_shard_max_in_doubt_seconds{job="shoal-bad"}', values: 0+60x40}
      - {series: 'shoal_cross_shard_max_in_doubt_seconds{job="shoal-fine"}', values: 0 5 0x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalKeysInDoubt", alertstate="firing"})
        eval_time: 1m
        exp_samples: *bad

  - name: BareMajority
    interval: 1m
    input_series:
      - {series: 'shoal_cluster_voters{job="shoal-bad"}', values: 5x40}
      - {series: 'shoal_cluster_voters_failed{job="shoal-bad"}', values: 2x40}
      - {series: 'shoal_cluster_voters{job="shoal-fine"}', values: 5x40}
      - {series: 'shoal_cluster_voters_failed{job="shoal-fine"}', values: 1x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalBareMajority", alertstate="firing"})
        eval_time: 6m
        exp_samples: *bad

  - name: NodeFailed
    interval: 1m
    input_series:
      - {series: 'shoal_cluster_nodes_failed{job="shoal-bad"}', values: 1x40}
      - {series: 'shoal_cluster_nodes_failed{job="shoal-fine"}', values: 0 1 1 1 0x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalNodeFailed", alertstate="firing"})
        eval_time: 6m
        exp_samples: *bad

  - name: RepeatedFailovers
    interval: 1m
    input_series:
      - {series: 'shoal_failovers_total{job="shoal-bad", kind="failure"}', values: 0x5 1x5 2x5 3x40}
      - {series: 'shoal_failovers_total{job="shoal-fine", kind="failure"}', values: 0x5 1x5 2x40}
      - {series: 'shoal_failovers_total{job="shoal-fine", kind="handover"}', values: 0+1x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalRepeatedFailovers", alertstate="firing"})
        eval_time: 30m
        exp_samples: *bad

  - name: MoveFailed
    interval: 1m
    input_series:
      - {series: 'shoal_migrations_total{job="shoal-bad", outcome="failed"}', values: 0 0 1x40}
      - {series: 'shoal_migrations_total{job="shoal-fine", outcome="failed"}', values: 1x40}
      - {series: 'shoal_migrations_total{job="shoal-fine", outcome="cancelled"}', values: 0 0 1x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalMoveFailed", alertstate="firing"})
        eval_time: 5m
        exp_samples: *bad

  - name: MoveStalled
    interval: 1m
    input_series:
      - {series: 'shoal_migrations_open{job="shoal-bad"}', values: 1x40}
      - {series: 'shoal_migration_sent_bytes{job="shoal-bad"}', values: 500x40}
      - {series: 'shoal_migrations_total{job="shoal-bad", outcome="moved"}', values: 2x40}
      - {series: 'shoal_migrations_open{job="shoal-fine"}', values: 1x40}
      - {series: 'shoal_migration_sent_bytes{job="shoal-fine"}', values: 0x40}
      - {series: 'shoal_migrations_total{job="shoal-fine", outcome="moved"}', values: 0+5x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalMoveStalled", alertstate="firing"})
        eval_time: 11m
        exp_samples: *bad

  - name: SlotsHalfMoved
    interval: 1m
    input_series:
      - {series: 'shoal_shard_slots_marked{job="shoal-bad"}', values: 1x40}
      - {series: 'shoal_master{job="shoal-bad"}', values: 1x40}
      - {series: 'shoal_cluster_topology_version{job="shoal-bad"}', values: 9x40}
      - {series: 'shoal_shard_slots_marked{job="shoal-fine"}', values: 1x40}
      - {series: 'shoal_master{job="shoal-fine"}', values: 1x40}
      - {series: 'shoal_cluster_topology_version{job="shoal-fine"}', values: 9+4x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalSlotsHalfMoved", alertstate="firing"})
        eval_time: 31m
        exp_samples: *bad

  - name: NoInSyncReplica
    interval: 1m
    input_series:
      - {series: 'shoal_shard_in_sync_nodes{job="shoal-bad"}', values: 1x40}
      - {series: 'shoal_shard_nodes{job="shoal-bad"}', values: 2x40}
      - {series: 'shoal_shard_slots{job="shoal-bad"}', values: 5461x40}
      - {series: 'shoal_shard_async{job="shoal-bad"}', values: 0x40}
      - {series: 'shoal_master{job="shoal-bad"}', values: 1x40}
      - {series: 'shoal_shard_in_sync_nodes{job="shoal-fine"}', values: 1x40}
      - {series: 'shoal_shard_nodes{job="shoal-fine"}', values: 1x40}
      - {series: 'shoal_shard_slots{job="shoal-fine"}', values: 5461x40}
      - {series: 'shoal_shard_async{job="shoal-fine"}', values: 0x40}
      - {series: 'shoal_master{job="shoal-fine"}', values: 1x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalNoInSyncReplica", alertstate="firing"})
        eval_time: 6m
        exp_samples: *bad

  - name: ReplicaOutOfSync
    interval: 1m
    input_series:
      - {series: 'shoal_master_link_up{job="shoal-bad"}', values: 0x40}
      - {series: 'shoal_master_link_up{job="shoal-fine"}', values: 0x5 1x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalReplicaOutOfSync", alertstate="firing"})
        eval_time: 11m
        exp_samples: *bad

  - name: ReplicationLag
    interval: 1m
    input_series:
      - {series: 'shoal_replication_lag_bytes{job="shoal-bad", replica="r:6379"}', values: 100000000x40}
      - {series: 'shoal_replication_lag_bytes{job="shoal-fine", replica="r:6379"}', values: 1000000x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalReplicationLag", alertstate="firing"})
        eval_time: 6m
        exp_samples: *bad

  - name: FollowerBehind
    interval: 1m
    input_series:
      - {series: 'shoal_follower_lag_seconds{job="shoal-bad",kind="backup",name="b"}', values: 0+60x40}
      - {series: 'shoal_follower_lag_seconds{job="shoal-fine",instance="unreached",kind="backup",name="b"}', values: 0+60x40}
      - {series: 'shoal_follower_lag_seconds{job="shoal-fine",instance="reached",kind="backup",name="b"}', values: 0x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalFollowerBehind", alertstate="firing"})
        eval_time: 8m
        exp_samples: *bad

  - name: ChangesBehind
    interval: 1m
    input_series:
      - {series: 'shoal_follower_lag_seconds{job="shoal-bad",kind="changes",name="c"}', values: 400x40}
      - {series: 'shoal_follower_lag_seconds{job="shoal-fine",kind="changes",name="c"}', values: 100x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalChangesBehind", alertstate="firing"})
        eval_time: 6m
        exp_samples: *bad

  - name: StandbyBehind
    interval: 1m
    input_series:
      - {series: 'shoal_standby_lag_seconds{job="shoal-bad"}', values: 0+60x40}
      - {series: 'shoal_standby_lag_seconds{job="shoal-fine"}', values: 0 70 0x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalStandbyBehind", alertstate="firing"})
        eval_time: 5m
        exp_samples: *bad

  - name: SlowGate
    interval: 1m
    input_series:
      - {series: 'shoal_gate_wait_seconds_bucket{job="shoal-bad", le="0.1"}', values: 0+90x40}
      - {series: 'shoal_gate_wait_seconds_bucket{job="shoal-bad", le="1"}', values: 0+100x40}
      - {series: 'shoal_gate_wait_seconds_bucket{job="shoal-bad", le="+Inf"}', values: 0+100x40}
      - {series: 'shoal_gate_wait_seconds_bucket{job="shoal-fine", le="0.1"}', values: 0+999x40}
      - {series: 'shoal_gate_wait_seconds_bucket{job="shoal-fine", le="1"}', values: 0+1000x40}
      - {series: 'shoal_gate_wait_seconds_bucket{job="shoal-fine", le="+Inf"}', values: 0+1000x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalSlowGate", alertstate="firing"})
        eval_time: 16m
        exp_samples: *bad

  - name: Unreachable
    interval: 1m
    input_series:
      - {series: 'up{job="shoal-bad"}', values: 0x40}
      - {series: 'up{job="shoal-fine"}', values: 1 0 1x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalUnreachable", alertstate="firing"})
        eval_time: 3m
        exp_samples: *bad

  - name: DiskHung
    interval: 1m
    input_series:
      - {series: 'shoal_disk_state{job="shoal-bad",state="hung"}', values: 1x40}
      - {series: 'shoal_disk_state{job="shoal-fine",state="hung"}', values: 0x40}
      - {series: 'shoal_disk_state{job="shoal-fine",state="sound"}', values: 1x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalDiskHung", alertstate="firing"})
        eval_time: 0m
        exp_samples: *bad

  - name: DiskBad
    interval: 1m
    input_series:
      - {series: 'shoal_disk_state{job="shoal-bad",state="slow"}', values: 1x40}
      - {series: 'shoal_disk_state{job="shoal-fine",state="slow"}', values: 0 0 1 0x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalDiskBad", alertstate="firing"})
        eval_time: 2m
        exp_samples: *bad

  - name: AppendFailed
    interval: 1m
    input_series:
      - {series: 'shoal_aof_last_write_ok{job="shoal-bad"}', values: 0x40}
      - {series: 'shoal_aof_last_write_ok{job="shoal-fine"}', values: 1x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalAppendFailed", alertstate="firing"})
        eval_time: 0m
        exp_samples: *bad

  - name: RewriteFailed
    interval: 1m
    input_series:
      - {series: 'shoal_aof_last_rewrite_ok{job="shoal-bad"}', values: 0x40}
      - {series: 'shoal_aof_enabled{job="shoal-bad"}', values: 1x40}
      - {series: 'shoal_aof_last_rewrite_ok{job="shoal-fine"}', values: 0x40}
      - {series: 'shoal_aof_enabled{job="shoal-fine"}', values: 0x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalRewriteFailed", alertstate="firing"})
        eval_time: 6m
        exp_samples: *bad

  - name: SaveFailed
    interval: 1m
    input_series:
      - {series: 'shoal_rdb_last_save_ok{job="shoal-bad"}', values: 0x40}
      - {series: 'shoal_rdb_last_save_ok{job="shoal-fine"}', values: 1x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalSaveFailed", alertstate="firing"})
        eval_time: 2m
        exp_samples: *bad

  - name: OutOfMemory
    interval: 1m
    input_series:
      - {series: 'shoal_errors_total{job="shoal-bad", code="OOM"}', values: 0+10x40}
      - {series: 'shoal_errors_total{job="shoal-fine", code="OOM"}', values: 10x40}
      - {series: 'shoal_errors_total{job="shoal-fine", code="ERR"}', values: 0+10x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalOutOfMemory", alertstate="firing"})
        eval_time: 4m
        exp_samples: *bad

  - name: MemoryNearLimit
    interval: 1m
    input_series:
      - {series: 'shoal_memory_used_bytes{job="shoal-bad"}', values: 95x40}
      - {series: 'shoal_memory_max_bytes{job="shoal-bad"}', values: 100x40}
      - {series: 'shoal_memory_policy_info{job="shoal-bad", policy="noeviction"}', values: 1x40}
      - {series: 'shoal_memory_used_bytes{job="shoal-fine"}', values: 95x40}
      - {series: 'shoal_memory_max_bytes{job="shoal-fine"}', values: 0x40}
      - {series: 'shoal_memory_policy_info{job="shoal-fine", policy="noeviction"}', values: 1x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalMemoryNearLimit", alertstate="firing"})
        eval_time: 6m
        exp_samples: *bad

  - name: MemoryNearLimit with values on disk
    interval: 1m
    input_series:
      - {series: 'shoal_memory_used_bytes{job="shoal-bad"}', values: 95x40}
      - {series: 'shoal_memory_max_bytes{job="shoal-bad"}', values: 100x40}
      - {series: 'shoal_memory_policy_info{job="shoal-bad", policy="noeviction"}', values: 1x40}
      - {series: 'shoal_tier_capacity_bytes{job="shoal-bad"}', values: 1000x40}
      - {series: 'shoal_tier_room_bytes{job="shoal-bad"}', values: 50x40}
      - {series: 'shoal_memory_used_bytes{job="shoal-fine"}', values: 95x40}
      - {series: 'shoal_memory_max_bytes{job="shoal-fine"}', values: 100x40}
      - {series: 'shoal_memory_policy_info{job="shoal-fine", policy="noeviction"}', values: 1x40}
      - {series: 'shoal_tier_capacity_bytes{job="shoal-fine"}', values: 1000x40}
      - {series: 'shoal_tier_room_bytes{job="shoal-fine"}', values: 500x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalMemoryNearLimit", alertstate="firing"})
        eval_time: 6m
        exp_samples: *bad

  - name: MemoryNearLimit without maxmemory
    interval: 1m
    input_series:
      - {series: 'shoal_memory_used_bytes{job="shoal-bad"}', values: 95x40}
      - {series: 'shoal_memory_max_bytes{job="shoal-bad"}', values: 0x40}
      - {series: 'shoal_memory_keys_budget_bytes{job="shoal-bad"}', values: 100x40}
      - {series: 'shoal_memory_used_bytes{job="shoal-fine"}', values: 50x40}
      - {series: 'shoal_memory_max_bytes{job="shoal-fine"}', values: 0x40}
      - {series: 'shoal_memory_keys_budget_bytes{job="shoal-fine"}', values: 100x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalMemoryNearLimit", alertstate="firing"})
        eval_time: 6m
        exp_samples: *bad

  - name: ConnectionsNearLimit
    interval: 1m
    input_series:
      - {series: 'shoal_connections{job="shoal-bad"}', values: 9500x40}
      - {series: 'shoal_connections_max{job="shoal-bad"}', values: 10000x40}
      - {series: 'shoal_connections{job="shoal-fine"}', values: 8500x40}
      - {series: 'shoal_connections_max{job="shoal-fine"}', values: 10000x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalConnectionsNearLimit", alertstate="firing"})
        eval_time: 6m
        exp_samples: *bad

  - name: CertificateExpiring
    interval: 1m
    input_series:
      - {series: 'shoal_tls_certificate_expiry_timestamp_seconds{job="shoal-bad"}', values: 500000x40}
      - {series: 'shoal_tls_certificate_expiry_timestamp_seconds{job="shoal-fine"}', values: 700000x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalCertificateExpiring", alertstate="firing"})
        eval_time: 1m
        exp_samples: *bad

  - name: SlowCommands
    interval: 1m
    input_series:
      - {series: 'shoal_slow_commands_total{job="shoal-bad"}', values: 0+120x40}
      - {series: 'shoal_slow_commands_total{job="shoal-fine"}', values: 0+30x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalSlowCommands", alertstate="firing"})
        eval_time: 16m
        exp_samples: *bad

  - name: HotKey
    interval: 1m
    input_series:
      - {series: 'shoal_hot_key_share{job="shoal-bad"}', values: 0.5x40}
      - {series: 'shoal_hot_key_requests_per_second{job="shoal-bad"}', values: 50000x40}
      - {series: 'shoal_hot_key_share{job="shoal-fine"}', values: 1x40}
      - {series: 'shoal_hot_key_requests_per_second{job="shoal-fine"}', values: 100x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalHotKey", alertstate="firing"})
        eval_time: 6m
        exp_samples: *bad

  - name: BigKey
    interval: 1m
    input_series:
      - {series: 'shoal_big_key_bytes{job="shoal-bad"}', values: 1000000x40}
      - {series: 'shoal_big_key_length{job="shoal-bad"}', values: 6000000x40}
      - {series: 'shoal_master{job="shoal-bad"}', values: 1x40}
      - {series: 'shoal_big_key_bytes{job="shoal-fine"}', values: 1000000x40}
      - {series: 'shoal_big_key_length{job="shoal-fine"}', values: 50000x40}
      - {series: 'shoal_master{job="shoal-fine"}', values: 1x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="ShoalBigKey", alertstate="firing"})
        eval_time: 16m
        exp_samples: *bad

  - name: a cache may be full, and a big key is reported once, with its node
    interval: 1m
    input_series:
      - {series: 'shoal_memory_used_bytes{instance="a"}', values: 100x40}
      - {series: 'shoal_memory_max_bytes{instance="a"}', values: 100x40}
      - {series: 'shoal_memory_policy_info{instance="a", policy="allkeys-lru"}', values: 1x40}
      - {series: 'shoal_master{instance="a"}', values: 1x40}
      - {series: 'shoal_big_key_bytes{instance="a"}', values: 300000000x40}
      - {series: 'shoal_big_key_length{instance="a"}', values: 6000000x40}
      - {series: 'shoal_master{instance="b"}', values: 0x40}
      - {series: 'shoal_big_key_bytes{instance="b"}', values: 300000000x40}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 16m
        exp_samples:
          - {labels: 'ALERTS{alertname="ShoalBigKey", alertstate="firing", severity="warning", instance="a"}', value: 1}
