# The states of Shoal that need a person. Each job is taken for one cluster.
# After a change, run: promtool test rules alerts_test.yml
groups:
  - name: shoal-cluster
    rules:
      - alert: ShoalSlotsDown
        expr: max by (job) (shoal_cluster_slots_failed) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} slots of {{ $labels.job }} have no live master, and no replica has taken over."
          description: "Restart the master. `shoal cluster status` says why no replica can take its place."

      - alert: ShoalSlotsUnassigned
        expr: 16384 - max by (job) (shoal_cluster_slots_assigned) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} slots of {{ $labels.job }} have no owner."
          description: "Give them to a master with CLUSTER ADDSLOTSRANGE, or form the cluster with `shoal cluster create`."

      - alert: ShoalClusterDown
        expr: shoal_cluster_down == 1 and shoal_cluster_slots_assigned > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} answers CLUSTERDOWN."
          description: "Check that the cluster bus is open between the nodes, and read their logs."

      - alert: ShoalNoLeader
        expr: max by (job) (shoal_cluster_has_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The voters of {{ $labels.job }} have no leader, so nothing can fail over."
          description: "Restart the voters that are down, and check that the cluster bus is open between them."

      - alert: ShoalSplit
        expr: max by (job) (shoal_cluster_split) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has split in two, and both sides may serve the same slots."
          description: "Choose one side. Then empty the nodes of the other, CLUSTER RESET them and add them again."

      - alert: ShoalWritesLost
        expr: max by (job) (shoal_cluster_unreviewed_losses) > 0
        labels: {severity: critical}
        annotations:
          summary: "A promotion in {{ $labels.job }} may have lost acknowledged writes."
          description: "`shoal cluster status` says which, and what to do. `shoal cluster clear-losses` ends the alert."

      - alert: ShoalKeysSetAside
        expr: shoal_set_aside_files > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has set aside keys that may exist nowhere else."
          description: "`shoal cluster status` names the file, and `shoal cluster restore --merge` brings its keys back. `shoal cluster clear-losses` ends the alert."

      - alert: ShoalKeysInDoubt
        expr: shoal_cross_shard_max_in_doubt_seconds > 30
        labels: {severity: critical}
        annotations:
          summary: "Keys on {{ $labels.instance }} wait for the outcome of a transaction across shards."
          description: "`shoal cluster status` names the keys, and the shard that knows the outcome. Bring that back, or use `shoal cluster settle`."

      - alert: ShoalBareMajority
        expr: max by (job) (shoal_cluster_voters_failed > 0 and 2 * (shoal_cluster_voters_failed + 1) >= shoal_cluster_voters)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "If {{ $labels.job }} loses one more voter, nothing can fail over."
          description: "Restart the voters that are down, or add a node to take over the vote."

      - alert: ShoalNodeFailed
        expr: max by (job) (shoal_cluster_nodes_failed) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The others do not hear {{ $value }} of the nodes of {{ $labels.job }}."
          description: "`shoal cluster status` names them. Restart each, or forget it with `shoal cluster remove-node`."

      - alert: ShoalRepeatedFailovers
        expr: sum by (job) (increase(shoal_failovers_total{kind="failure"}[1h])) > 2.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has had three failovers or more in an hour."
          description: "The dashboard's timeline gives their reasons. Look for pauses and lost packets, or raise cluster-node-timeout."

      - alert: ShoalMoveFailed
        expr: increase(shoal_migrations_total{outcome="failed"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A move of slots from {{ $labels.instance }} has failed."
          description: "CLUSTER GETSLOTMIGRATIONS gives the reason. The slots are still served where they were."

      - alert: ShoalMoveStalled
        expr: |-
          shoal_migrations_open > 0
            and changes(shoal_migration_sent_bytes[5m]) == 0
            and sum without (outcome) (changes(shoal_migrations_total[5m])) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A move of slots from {{ $labels.instance }} makes no progress."
          description: "Read the logs of both masters. CLUSTER CANCELSLOTMIGRATIONS on this one stops it."

      - alert: ShoalSlotsHalfMoved
        expr: |-
          shoal_shard_slots_marked > 0
            and shoal_master == 1
            and changes(shoal_cluster_topology_version[15m]) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A key-by-key move has been left open on {{ $labels.instance }}."
          description: "If no reshard is running, mend it with `valkey-cli --cluster fix`."

  - name: shoal-replication
    rules:
      - alert: ShoalNoInSyncReplica
        expr: |-
          shoal_shard_in_sync_nodes < 2
            and shoal_shard_nodes > 1
            and shoal_shard_slots > 0
            and shoal_shard_async == 0
            and shoal_master == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No replica is in sync with {{ $labels.instance }}, so its latest writes have one copy."
          description: "Do not stop this master. Restart its replicas, or read their logs."

      - alert: ShoalReplicaOutOfSync
        expr: shoal_master_link_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not in sync with its master."
          description: "Read its log. If full copies repeat, raise repl-backlog-size and the replica class of client-output-buffer-limit."

      - alert: ShoalReplicationLag
        expr: shoal_replication_lag_bytes > 64 * 1024 * 1024
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.replica }} is {{ $value | humanize1024 }}B behind {{ $labels.instance }}."
          description: "Check the replica's processor and disk, and the network between them."

      - alert: ShoalFollowerBehind
        expr: min by (job, kind, name) (shoal_follower_lag_seconds{kind!="changes"}) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} is {{ $value | humanizeDuration }} behind {{ $labels.job }}."
          description: "Check that its tool runs, and read what that prints. If it is no longer wanted, use `shoal cluster forget-follower`."

      - alert: ShoalChangesBehind
        expr: min by (job, name) (shoal_follower_lag_seconds{kind="changes"}) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The reader of changes {{ $labels.name }} is {{ $value | humanizeDuration }} behind {{ $labels.job }}."
          description: "Whatever takes the output of `shoal cluster changes` is too slow, or has stopped reading."

      - alert: ShoalStandbyBehind
        expr: min by (job) (shoal_standby_lag_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The standby {{ $labels.job }} is {{ $value | humanizeDuration }} behind its source."
          description: "Check that `shoal cluster follow` runs, and read what it prints. If the source is gone for good, run `shoal cluster promote`."

      - alert: ShoalSlowGate
        expr: histogram_quantile(0.99, rate(shoal_gate_wait_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Replies from {{ $labels.instance }} wait {{ $value | humanizeDuration }} for a replica or the disk."
          description: "Look for a slow replica, or with appendfsync always for a slow disk."

  - name: shoal-node
    rules:
      - alert: ShoalUnreachable
        expr: up{job=~".*shoal.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Prometheus cannot scrape {{ $labels.instance }}."
          description: "Check that it runs. Prometheus's page of targets gives the error."

      - alert: ShoalDiskHung
        expr: shoal_disk_state{state="hung"} == 1
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} does not answer."
          description: "Check the device and its mount; disk_cause in INFO names the file. A restart does not help."

      - alert: ShoalDiskBad
        expr: shoal_disk_state{state=~"slow|full|failing"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} is {{ $labels.state }}."
          description: "`shoal cluster status` gives the cause. Free space, take other load off the disk, or replace the node."

      - alert: ShoalAppendFailed
        expr: shoal_aof_last_write_ok == 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its append-only file, so writes fail."
          description: "Free space on the disk, or see the log for another cause."

      - alert: ShoalRewriteFailed
        expr: shoal_aof_last_rewrite_ok == 0 and shoal_aof_enabled == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot rewrite its append-only file, which keeps growing."
          description: "Free space on the disk, or see the log for another cause."

      - alert: ShoalSaveFailed
        expr: shoal_rdb_last_save_ok == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The last snapshot of {{ $labels.instance }} failed."
          description: "Free space on the disk, or see the log for another cause. Then run BGSAVE."

      - alert: ShoalOutOfMemory
        expr: sum without (code) (rate(shoal_errors_total{code="OOM"}[2m])) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses writes, since it has reached maxmemory or its memory limit."
          description: "Raise that, add a shard, or choose a maxmemory-policy that can evict these keys."

      - alert: ShoalMemoryNearLimit
        expr: |-
          (
            shoal_memory_used_bytes / (shoal_memory_max_bytes > 0) > 0.9
              and ignoring (policy) shoal_memory_policy_info{policy="noeviction"}
            or shoal_memory_used_bytes / shoal_memory_keys_budget_bytes > 0.9
              and shoal_memory_max_bytes == 0
          ) unless shoal_tier_room_bytes > shoal_tier_capacity_bytes / 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of the memory for keys, and does not evict."
          description: "Raise maxmemory or the memory limit, or add a shard. With values on disk, shoal cluster status says whether to raise tier-max-size instead."

      - alert: ShoalConnectionsNearLimit
        expr: shoal_connections / shoal_connections_max > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of the connections that maxclients allows."
          description: "Look in CLIENT LIST for a pool that leaks, or raise maxclients."

      - alert: ShoalCertificateExpiring
        expr: shoal_tls_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} has less than a week left."
          description: "Renew it, and load it with CONFIG SET tls-cert-file or tls-auto-reload-interval."

  - name: shoal-workload
    rules:
      - alert: ShoalSlowCommands
        expr: rate(shoal_slow_commands_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs more than one slow command a second."
          description: "SLOWLOG GET and the dashboard show them."

      - alert: ShoalHotKey
        expr: shoal_hot_key_share > 0.25 and shoal_hot_key_requests_per_second > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "One key takes {{ $value | humanizePercentage }} of the requests to {{ $labels.instance }}."
          description: "TOPKEYS HOT and the dashboard name it. More shards do not help: cache it in the clients, read it from replicas, or split it."

      - alert: ShoalBigKey
        expr: (shoal_big_key_bytes > 256 * 1024 * 1024 or shoal_big_key_length > 5e6) and shoal_master == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A key on {{ $labels.instance }} has over 256 MiB or five million members."
          description: "TOPKEYS MEMORY, TOPKEYS LENGTH and the dashboard name it. Trim or split it, since a command that reads it whole holds up its slot."
