title: Sync workers, reloaded with HUP
finding: No request fails and none is executed twice.
stack: gunicorn

replicas: [app]
serve: [--workers=12]
conn: auto
mix:
  - {class: get, path: /fast, weight: 45}
  - {class: post, method: POST, path: /fast, weight: 45}
  - {class: slow-get, path: /slow, weight: 5}
  - {class: slow-post, method: POST, path: /slow, weight: 5}
timing: {dur: 0s, deploy-at: 5s, stable-for: 5s, settle-timeout: 60s}
quick: {deploy-at: 3s, stable-for: 3s, settle-timeout: 60s}

deploy:
  - install: v2
  - run: kill -HUP "$(cat gunicorn.pid)"
  - see: v2
expect-version: v2

columns: [requests, errors, unserved, executed_twice]
expect: [errors==0, unserved==0, executed_twice==0]
