title: Each replica fails its health check before it stops; no reload
finding: No request fails and none is executed twice.
proxy: traefik
config:
  loadBalancer: |
    healthCheck: {path: /health, interval: 250ms, timeout: 5s}

replicas: [a, b]
# The lame-duck time must be well above the time that the proxy takes to notice.
serve: [--not-ready=1s, --lame-duck=2s, --on-term=reject]
mix:
  - {class: get, path: /fast, weight: 45}
  - {class: post, method: POST, path: /fast, weight: 45}
  - {class: slow-get, path: /slow, weight: 5}
  - {class: slow-post, method: POST, path: /slow, weight: 5}
quick: {stable-for: 2s}

deploy:
  - stop: a
  - {start: a, version: v2}
  - see: v2
  - stop: b
  - {start: b, version: v2}
  - ready: b
expect-version: v2

columns: [requests, errors, executed_twice]
expect: [errors==0, executed_twice==0]
