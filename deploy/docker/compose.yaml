# Three masters and three replicas. In this folder:
#
#   printf 'PASSWORD=%s\nCLUSTER_SECRET=%s\n' $(openssl rand -hex 16) $(openssl rand -hex 32) >.env
#   docker compose build
#   docker compose up -d
name: shoal

x-node: &node
  image: shoal
  pull_policy: never
  command: [server]
  restart: unless-stopped
  # A stopping node hands over and saves.
  stop_grace_period: 2m
  read_only: true
  cap_drop: [ALL]

x-settings: &settings
  SHOAL_CLUSTER_ENABLED: "yes"
  # Every node shows the whole cluster as one server here.
  SHOAL_PROXY_PORT: "6380"
  SHOAL_CLUSTER_SECRET: ${CLUSTER_SECRET:?put it in .env}
  SHOAL_CLUSTER_PREFERRED_ENDPOINT_TYPE: hostname
  SHOAL_REQUIREPASS: ${PASSWORD:?put it in .env}
  # For "docker compose exec node-1 shoal cluster ...".
  SHOALCLI_AUTH: ${PASSWORD:?put it in .env}

services:
  node-1:
    <<: *node
    environment: {<<: *settings, SHOAL_CLUSTER_ANNOUNCE_HOSTNAME: node-1}
    volumes: ["node-1:/data"]
    build: {context: ../.., dockerfile: deploy/docker/Dockerfile}
    # The cluster as one server, and the dashboard.
    ports: ["127.0.0.1:6380:6380", "127.0.0.1:9121:9121"]
  node-2:
    <<: *node
    environment: {<<: *settings, SHOAL_CLUSTER_ANNOUNCE_HOSTNAME: node-2}
    volumes: ["node-2:/data"]
  node-3:
    <<: *node
    environment: {<<: *settings, SHOAL_CLUSTER_ANNOUNCE_HOSTNAME: node-3}
    volumes: ["node-3:/data"]
  node-4:
    <<: *node
    environment: {<<: *settings, SHOAL_CLUSTER_ANNOUNCE_HOSTNAME: node-4}
    volumes: ["node-4:/data"]
  node-5:
    <<: *node
    environment: {<<: *settings, SHOAL_CLUSTER_ANNOUNCE_HOSTNAME: node-5}
    volumes: ["node-5:/data"]
  node-6:
    <<: *node
    environment: {<<: *settings, SHOAL_CLUSTER_ANNOUNCE_HOSTNAME: node-6}
    volumes: ["node-6:/data"]

  # Forms the cluster, unless it has been formed, and exits.
  create:
    image: shoal
    pull_policy: never
    command: [cluster, create, --ensure, --timeout, 5m, --replicas, "1",
      "node-1:6379", "node-2:6379", "node-3:6379", "node-4:6379", "node-5:6379", "node-6:6379"]
    environment:
      SHOALCLI_AUTH: ${PASSWORD:?put it in .env}
    depends_on: [node-1, node-2, node-3, node-4, node-5, node-6]

volumes:
  node-1:
  node-2:
  node-3:
  node-4:
  node-5:
  node-6:
