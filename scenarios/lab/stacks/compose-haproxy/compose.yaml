services:
  app:
    image: {{image "loadcheck"}}
    command:
      - loadcheck
      - serve
      - --listen=0.0.0.0:8080
      - --app-version=${TAG}
      - --not-ready=1s
      - --log=/app.log
      {{part "flags" "      "}}
    volumes: [{{printf "%s:/app.log" .Log | printf "%q"}}]
    stop_grace_period: 15s
    deploy: {replicas: 2}
    healthcheck:
      test: [CMD, loadcheck, "http://127.0.0.1:8080/health", --rps=10, --dur=100ms, --id-header=]
      interval: 1s
      retries: 30
  haproxy:
    image: {{image "haproxy"}}
    command: [haproxy, -db, -f, /etc/haproxy.cfg]
    volumes: [./haproxy.cfg:/etc/haproxy.cfg:ro]
    ports: ["{{.Addr}}:8080"]
    depends_on: [app]
