# Atoll and PostgreSQL on one machine. docs/deployment.md has the commands.
name: atoll

x-atoll: &atoll
  image: atoll
  pull_policy: never
  env_file: atoll.env
  environment:
    ATOLL_LISTEN_IP: "::"
    PORT: 80
    ATOLL_HTTPS_PORT: 443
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
    ports:
      - "80:80"
      - "443:443"
      # For wildcard certificates: the machine's public address here, and ATOLL_ACME_DNS_LISTEN=0.0.0.0:53 in atoll.env.
      #- "192.0.2.1:53:53/udp"
      #- "192.0.2.1:53:53/tcp"
    # Within the container, low ports need no privilege.
    sysctls:
      net.ipv4.ip_unprivileged_port_start: 0
    ulimits:
      nofile: 1048576
    stop_grace_period: 45s
    restart: unless-stopped

volumes:
  data:
  database:
  socket:
