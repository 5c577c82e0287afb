title: Compose starts v2 beside v1, Caddy reloads, then v1 stops
finding: >-
  No request gets a 502 or a 503, but the reload closes idle connections, and a
  client that reuses one loses its request.
like: compose-healthcheck

deploy:
  - run: TAG=v2 {{program "compose"}} up --detach --wait green
  - run: '{{program "compose"}} exec --env UPSTREAM=green caddy caddy reload --config /etc/caddy/Caddyfile'
  - see: v2
  - run: '{{program "compose"}} stop blue'

expect: [http==0, invalid==0, stale_conn>0]
published:
  note: >-
    By a Russian-language write-up. 12 runs of 1,200 requests on Docker Compose.
    All 11 transport errors were on reused connections.
  figures: {ok: 14389, 502: 0, 503: 0, transport: 11, slow.ok: 719}
