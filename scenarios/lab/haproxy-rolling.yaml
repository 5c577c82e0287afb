title: Replace replicas one at a time; HAProxy retries
finding: >-
  No request is dropped, but the POSTs in flight on a replica that dies run
  twice. disable-l7-retry turns them into errors instead; replicas that stop
  gracefully avoid both.
proxy: haproxy
config:
  defaults: |
    retries 3
    option redispatch 1
    retry-on conn-failure empty-response response-timeout 502 503 504
    option httpchk GET /health
    default-server check inter 1s fall 1 rise 1 observe layer7 error-limit 3 on-error mark-down

replicas: [a, b]
serve: [--not-ready=1s, --on-term=die]
mix:
  - {class: get, path: /fast, weight: 60}
  - {class: post, method: POST, path: /fast, weight: 10}
  - {class: slow-get, path: /slow, weight: 10}
  - {class: slow-post, method: POST, path: /slow, weight: 20}

deploy:
  - stop: a
  - {start: a, version: v2}
  - see: v2
  - stop: b
  - {start: b, version: v2}
  - ready: b
expect-version: v2

cases:
  - name: killed
    title: Replace replicas that die at SIGTERM; HAProxy retries
    expect: [errors==0, post_twice>0]
  - name: killed-no-post-retry
    title: Replace replicas that die at SIGTERM; HAProxy retries all but POSTs
    config:
      backend: http-request disable-l7-retry if METH_POST
    expect: [post_twice==0, slow-post.errors>0]
  - name: graceful
    title: Replace replicas that drain; HAProxy retries
    serve: [--not-ready=1s, --on-term=reject]
    expect: [errors==0, executed_twice==0]

columns: [requests, errors, suspected, confirmed, executed_twice, post_twice]
published:
  note: StatusDude's blog (June 2026) claims that no request is dropped.
  figures: {errors: 0}
