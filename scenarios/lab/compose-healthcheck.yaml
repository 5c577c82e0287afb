title: Compose recreates the container, and waits for its healthcheck
finding: >-
  --wait changes only when the command returns. Requests fail as they do
  without it.
like: compose-recreate
config:
  healthcheck: |
    test: [CMD, loadcheck, "http://127.0.0.1:8080/health", --rps=10, --dur=100ms, --id-header=]
    interval: 1s
    retries: 30

deploy:
  - run: TAG=v2 {{program "compose"}} up --detach --wait blue

expect: [pass==0, 502>0, http>=40, invalid==0]
published:
  note: By a Russian-language write-up. 12 runs of 1,200 requests on Docker Compose.
  figures: {ok: 12837, 502: 826, 503: 736, transport: 1, slow.ok: 609}
