title: Orders are placed while one of two replicas dies, and are then read back
finding: >-
  nginx does not retry a POST that it has sent, so those in flight get a 502.
  With non_idempotent none fails, and each is stored twice.
like: haproxy-stored-twice
proxy: nginx
config: null

deploy:
  - stop: a
expect-version: ""

cases:
  - name: default
    config: {location: "proxy_pass http://app;"}
    expect: [order.errors>0, writes_duplicated==0]
  - name: non-idempotent
    config:
      location: |
        proxy_pass http://app;
        proxy_next_upstream error timeout non_idempotent;
    expect: [errors==0, writes_duplicated>0]

expect: [writes_lost==0]
