title: Compose recreates the container behind Caddy
finding: >-
  Requests fail with 503 while v1 drains and v2 boots, and with 502 while
  neither listens.
like: caddy-recreate
stack: compose-caddy
proxy: ""

replicas: [caddy, blue]
serve: []
deploy:
  - run: TAG=v2 {{program "compose"}} up --detach blue

expect: [pass==0, 502>0, http>=40, invalid==0]
published:
  note: By a Russian-language write-up. 12 runs of 1,200 requests on Docker Compose.
  figures: {ok: 12426, 502: 1246, 503: 728, transport: 0, slow.ok: 586}
