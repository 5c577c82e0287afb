title: Start v2 beside v1, switch by creating a file, then stop v1; no reload
finding: No request fails and none is executed twice.
proxy: nginx
config:
  http: |
    upstream green { server {{.Replica.green}}; }
  location: |
    set $live app;
    if (-f "{{.Dir}}/use-green") { set $live green; }
    proxy_pass http://$live;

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
  - touch: use-green
  - see: v2
  - drain: blue
  - stop: blue
expect-version: v2

columns: [requests, errors, executed_twice]
expect: [errors==0, executed_twice==0]
