# Atoll, PostgreSQL and Caddy on one machine. docs/deployment.md has the commands.
name: atoll

x-atoll: &atoll
  image: atoll
  pull_policy: never
  env_file: atoll.env
  environment:
    ATOLL_LISTEN_IP: 0.0.0.0
    ATOLL_TRUSTED_PROXY_CIDRS: 172.30.40.2/32
  volumes:
    - data:/var/lib/atoll
    - socket:/var/run/postgresql
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

services:
  # It has no network, and only Atoll shares its socket, so it needs no password.
  postgres:
    image: postgres:17
    command: -c shared_buffers=1GB -c max_wal_size=4GB -c checkpoint_timeout=15min -c max_connections=300
    network_mode: none
    environment:
      POSTGRES_USER: atoll
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - database:/var/lib/postgresql/data
      - socket:/var/run/postgresql
    shm_size: 256mb
    healthcheck:
      # Over TCP, since the server that creates the database listens on the socket alone.
      test: pg_isready -h 127.0.0.1 -U atoll
      interval: 2s
      retries: 150
    stop_grace_period: 2m
    restart: unless-stopped

  migrate:
    <<: *atoll
    command: migrate
    depends_on:
      postgres: { condition: service_healthy }

  atoll:
    <<: *atoll
    depends_on:
      migrate: { condition: service_completed_successfully }
    ulimits:
      nofile: 1048576
    stop_grace_period: 45s
    restart: unless-stopped

  caddy:
    image: caddy:2
    environment:
      PDS_HOST: ${PDS_HOST:?set PDS_HOST in .env}
      PDS_UPSTREAM: atoll:4000
    ports: ["80:80", "443:443", "443:443/udp"]
    networks:
      default: { ipv4_address: 172.30.40.2 }
    volumes:
      - ../caddy/Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    restart: unless-stopped

networks:
  default:
    ipam:
      config:
        - { subnet: 172.30.40.0/24, ip_range: 172.30.40.128/25, gateway: 172.30.40.1 }

volumes:
  certificates:
  data:
  database:
  socket:
