x-blockalign: &blockalign
  build: .
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  stop_grace_period: 45s
  volumes: [data:/data]
  environment:
    BLOCKALIGN_API_KEY: ${BLOCKALIGN_API_KEY:-}
    BLOCKALIGN_PROTECT_ALIGN: ${BLOCKALIGN_PROTECT_ALIGN:-}

services:
  api:
    <<: *blockalign
    command: [serve, --no-worker]
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *blockalign
    command: [worker]
    # Between containers, this is what makes training give way to requests.
    cpu_shares: 2
    healthcheck:
      disable: true

volumes:
  data:
