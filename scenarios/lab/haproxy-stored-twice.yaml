title: Orders are placed while replicas are replaced and HAProxy retries, and are then read back
finding: >-
  No request fails, yet each order in flight on a replica that dies is stored
  twice. With disable-l7-retry it fails instead, though it was stored. Replicas
  that drain avoid both.
like: haproxy-rolling

serve: [--state=shop, --not-ready=1s, --on-term=die]
mix:
  - {class: get, path: /fast, weight: 60}
  - class: order
    weight: 40
    path: /orders?delay=2s
    json: '{"ref": "{{id}}"}'
    verify: {path: "/orders?ref={{id}}", count: total}
timing: {dur: 0s, deploy-at: 5s, stable-for: 3s}
quick: {deploy-at: 3s, stable-for: 3s}

cases:
  - name: killed
    title: Orders are placed while replicas die; HAProxy retries
    expect: [errors==0, writes_duplicated>0]
  - name: killed-no-post-retry
    title: Orders are placed while replicas die; HAProxy retries all but POSTs
    config:
      backend: http-request disable-l7-retry if METH_POST
    expect: [writes_duplicated==0, order.errors>0]
  - name: graceful
    title: Orders are placed while replicas drain
    serve: [--state=shop, --not-ready=1s, --on-term=reject]
    expect: [errors==0, writes_duplicated==0]

columns: [requests, errors, writes_duplicated, post_twice]
expect: [writes_lost==0]
