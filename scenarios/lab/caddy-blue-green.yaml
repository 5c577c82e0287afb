title: Start v2 beside v1, reload, then stop v1
finding: >-
  No request gets a 502 or a 503, but the reload closes idle connections, and a
  client that reuses one loses its request.
like: caddy-recreate

deploy:
  - {start: green, version: v2}
  - {ready: green, every: 1s}
  - route: [green]
  - see: v2
  - drain: blue
  - stop: blue

expect: [http==0, invalid==0, stale_conn>0]
published:
  note: >-
    By a Russian-language write-up. 12 runs of 1,200 requests on Docker Compose.
    All 11 transport errors were on reused connections.
  figures: {ok: 14389, 502: 0, 503: 0, transport: 11, slow.ok: 719}
