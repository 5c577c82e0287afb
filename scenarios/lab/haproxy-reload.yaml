title: Reload to add v2, reload to take out v1, then stop v1
finding: >-
  A reload closes idle connections, and a client that reuses one loses its
  request. With idle-close-on-response no request fails.
proxy: haproxy

replicas: [blue]
serve: [--not-ready=1s]
mix:
  - {class: get, path: /fast, weight: 45}
  - {class: post, method: POST, path: /fast, weight: 45}
  - {class: slow-get, path: /slow, weight: 5}
  - {class: slow-post, method: POST, path: /slow, weight: 5}
quick: {stable-for: 2s}

deploy:
  - {start: green, version: v2}
  - ready: green
  - route: [blue, green]
  - see: v2
  - sleep: 1s
  - route: [green]
  # The old worker sends one more request from each idle connection to v1, so
  # wait for longer than clients keep one.
  - {drain: blue, quiet: 2s}
  - stop: blue
expect-version: v2

cases:
  - name: plain
    expect: [stale_conn>0]
  - name: idle-close-on-response
    config:
      defaults: option idle-close-on-response
    expect: [errors==0]

columns: [requests, errors, stale_conn, executed_twice]
expect: [http==0, executed_twice==0]
