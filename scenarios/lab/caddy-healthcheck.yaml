title: Recreate, then wait for /health
finding: >-
  Waiting changes only when the deploy returns. Requests fail as they do
  without it.
like: caddy-recreate

deploy:
  - stop: blue
  - {start: blue, version: v2}
  - {ready: blue, every: 1s}

expect: [pass==0, 503>=100, invalid==0]
published:
  note: >-
    By a Russian-language write-up. 12 runs of 1,200 requests on Docker Compose,
    where a container takes seconds to replace.
  figures: {ok: 12837, 502: 826, 503: 736, transport: 1, slow.ok: 609}
