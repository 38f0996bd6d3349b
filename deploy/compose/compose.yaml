# A whole cluster on one machine, published on loopback only. docs/compose.md shows how to write its .env.
name: tickmesh

x-tickmesh: &tickmesh
  image: tickmesh:compose
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  # A drain takes up to 10 s, which is all that Compose would allow.
  stop_grace_period: 20s

x-environment: &environment
  TICKMESH_SECRET: ${TICKMESH_SECRET:?set it to 32 or more random characters}
  TICKMESH_HTTP: 0.0.0.0:7780

x-world-environment: &world-environment
  <<: *environment
  TICKMESH_DATABASE: postgres://tickmesh:${POSTGRES_PASSWORD:?set it to random letters and digits}@postgres/tickmesh
  TICKMESH_WORLD: ${TICKMESH_WORLD:-frontier}
  TICKMESH_GRPC: 0.0.0.0:7700

services:
  postgres:
    image: postgres:15-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: tickmesh
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to random letters and digits}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the image's set-up runs a temporary server on the Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tickmesh]
      interval: 2s
      retries: 30

  control:
    <<: *tickmesh
    # The other services use the image that this one builds.
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    command: [control]
    environment:
      <<: *world-environment
      TICKMESH_API_KEY: ${TICKMESH_API_KEY:?set it to 16 or more random characters}
    ports: ["127.0.0.1:7700:7700", "127.0.0.1:7780:7780"]
    depends_on:
      postgres: {condition: service_healthy}

  zone:
    <<: *tickmesh
    command: [zone, --control=http://control:7700]
    environment: *world-environment
    # The image's TICKMESH_CACHE and TICKMESH_RECORDINGS, which the replicas share.
    volumes: ["meshes:/var/cache/tickmesh", "recordings:/var/lib/tickmesh/recordings"]
    deploy: {replicas: 2}
    depends_on: [control]

  gateway-0:
    <<: *tickmesh
    command:
      [gateway, --control=http://control:7700, --udp=0.0.0.0:7777, --public-udp=127.0.0.1:7777, --web=0.0.0.0:7778,
       --public-web=http://127.0.0.1:8777]
    environment: *environment
    ports: ["127.0.0.1:7777:7777/udp", "127.0.0.1:8777:7778", "127.0.0.1:8777:7778/udp"]
    depends_on: [zone]

  gateway-1:
    <<: *tickmesh
    command:
      [gateway, --control=http://control:7700, --udp=0.0.0.0:7777, --public-udp=127.0.0.1:7778, --web=0.0.0.0:7778,
       --public-web=http://127.0.0.1:8778]
    environment: *environment
    ports: ["127.0.0.1:7778:7777/udp", "127.0.0.1:8778:7778", "127.0.0.1:8778:7778/udp"]
    depends_on: [zone]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../helm/tickmesh/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to a password for the user admin}
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/tickmesh.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/tickmesh.yaml:ro
      - ../helm/tickmesh/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]

volumes:
  meshes:
  recordings:
  postgres:
  prometheus:
