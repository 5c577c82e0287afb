x-app: &app
  image: {{image "loadcheck"}}
  command:
    - loadcheck
    - serve
    - --listen=0.0.0.0:8080
    - --app-version=${TAG}
    - --not-ready=3s
    - --on-term=reject
    - --drain=12s
    - --log=/app.log
  volumes: [{{printf "%s:/app.log" .Log | printf "%q"}}]
  stop_grace_period: 15s
  {{if part "healthcheck" ""}}healthcheck:{{end}}
    {{part "healthcheck" "    "}}

services:
  blue: *app
  green: *app
  caddy:
    image: {{image "caddy"}}
    command: [caddy, run, --config, /etc/caddy/Caddyfile]
    environment: {UPSTREAM: blue}
    volumes: [./Caddyfile:/etc/caddy/Caddyfile:ro]
    ports: ["{{.Addr}}:8080"]
