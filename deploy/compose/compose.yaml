# Two gateways that act as one, on a persistent Redis. See docs/deployment.md.
name: lanekeeper

x-gateway: &gateway
  build: ../..
  restart: unless-stopped
  env_file: .env
  environment:
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379
  depends_on:
    redis: { condition: service_healthy }
  stop_grace_period: 635s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  gateway-1:
    <<: *gateway
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      # The folder and not the file: an editor that replaces a mounted file leaves the container with the old one.
      - ./config:/etc/lanekeeper:ro
      - files:/var/lib/lanekeeper-files
      - gateway-1:/var/lib/lanekeeper

  gateway-2:
    <<: *gateway
    ports: ["127.0.0.1:8081:8080"]
    volumes:
      - ./config:/etc/lanekeeper:ro
      - files:/var/lib/lanekeeper-files
      - gateway-2:/var/lib/lanekeeper

  redis:
    image: redis:7.4-bookworm
    restart: unless-stopped
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --maxmemory
      - 1gb
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD:?set it in .env}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s
      start_period: 60s
    volumes: ["redis:/data"]

volumes:
  files:
  gateway-1:
  gateway-2:
  redis:
