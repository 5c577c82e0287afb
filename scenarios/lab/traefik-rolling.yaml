title: Replace replicas one at a time; Traefik's routes lag by 2 s
finding: >-
  Retries save some requests, but one that waits before its retry often lands on
  the stopped replica again. Requests in flight on a replica that dies are lost,
  and none is executed twice.
proxy: traefik
config:
  use: "- retry"
  middlewares: |
    retry:
      retry: {attempts: 2, initialInterval: 100ms}

replicas: [a, b]
serve: [--not-ready=1s, --on-term=close]
mix:
  - {class: get, path: /fast, weight: 60}
  - {class: post, method: POST, path: /fast, weight: 10}
  - {class: slow-get, path: /slow, weight: 10}
  - {class: slow-post, method: POST, path: /slow, weight: 20}
quick: {stable-for: 2s}

deploy:
  - term: a
  - sleep: 2s
  - route: [b]
  - stop: a
  - {start: a, version: v2}
  - ready: a
  - route: [a, b]
  - term: b
  - sleep: 2s
  - route: [a]
  - stop: b
  - {start: b, version: v2}
  - ready: b
  - route: [a, b]
expect-version: v2

cases:
  - name: no-retry
    config: {use: ""}
    expect: [502>0]
  - name: retry-100ms
    expect: [502>0]
  - name: retry-at-once
    config:
      middlewares: |
        retry:
          retry: {attempts: 2}
  - name: killed-retry-100ms
    serve: [--not-ready=1s, --on-term=die]
    expect: [slow-post.errors>0]

columns: [requests, errors, 502, executed_twice]
expect: [executed_twice==0]
published:
  note: StatusDude's blog (June 2026) claims that retries hit the same dying backend, and requests are lost.
