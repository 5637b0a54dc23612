# Postern on one host, with PostgreSQL, behind Caddy, which gets its own certificate.
# The variables come from .env in this folder. See docs/guides/deploy.md.
name: postern

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

services:
  postern:
    <<: *service
    build: ..
    # Also passes on whatever postern.toml names as ${VAR}.
    env_file: .env
    environment:
      POSTERN_PUBLIC_URL: https://${DOMAIN:?set it in .env}
      POSTERN_DATABASE_URL: postgres://postern:${DATABASE_PASSWORD:?set it in .env}@postgres/postern
      POSTERN_MASTER_KEY: ${POSTERN_MASTER_KEY:?set it in .env}
      POSTERN_METRICS_LISTEN: 0.0.0.0:9464
      POSTERN_TRUSTED_PROXIES: 172.30.87.2/32
      # Children's temporary folders. /var/tmp is read-only here.
      TMPDIR: /tmp
    volumes:
      - ./postern.toml:/etc/postern/postern.toml:ro
      - postern:/var/lib/postern
    tmpfs: [/tmp]
    networks: [front, database]
    depends_on:
      postgres:
        condition: service_healthy
    init: true
    read_only: true
    cap_drop: [ALL]
    mem_limit: 2g
    # Running calls get 25 seconds. Docker's default would kill them after 10.
    stop_grace_period: 35s

  postgres:
    <<: *service
    image: postgres:17
    environment:
      POSTGRES_USER: postern
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [database]
    shm_size: 256m
    healthcheck:
      # Over TCP, because the server that sets up a new database answers on the socket and then stops.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postern]
      interval: 5s
      start_period: 60s

  caddy:
    <<: *service
    image: caddy:2.11
    environment:
      DOMAIN: ${DOMAIN}
    ports: ["80:80", "443:443"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - caddy:/data
    networks:
      front:
        ipv4_address: 172.30.87.2
    cap_drop: [ALL]
    cap_add: [NET_BIND_SERVICE]
    stop_grace_period: 35s

networks:
  front:
    ipam:
      config:
        # Caddy's address is outside ip_range, so no other container is given it.
        - subnet: 172.30.87.0/24
          ip_range: 172.30.87.128/25
  database:
    internal: true

volumes:
  caddy:
  postern:
  postgres:
