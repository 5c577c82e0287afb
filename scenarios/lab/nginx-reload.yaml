title: Reload to add v2, reload to take out v1, then stop v1
finding: >-
  No request gets a 502, but a reload closes idle connections, and a client
  that reuses one loses its request.
proxy: nginx
config:
  location: proxy_pass http://app;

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
  - drain: blue
  - stop: blue
expect-version: v2

columns: [requests, errors, stale_conn, executed_twice]
expect: [http==0, stale_conn>0, executed_twice==0]
