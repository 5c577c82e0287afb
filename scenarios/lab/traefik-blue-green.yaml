title: Start v2 beside v1, change the routes file, then stop v1
finding: >-
  No request fails and none is executed twice: Traefik keeps its connections
  when its routes change.
proxy: traefik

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
  - route: [green]
  - see: v2
  - drain: blue
  - stop: blue
expect-version: v2

columns: [requests, errors, executed_twice]
expect: [errors==0, executed_twice==0]
