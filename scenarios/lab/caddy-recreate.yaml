title: Stop v1, then start v2 in its place
finding: >-
  Requests fail with 503 while v1 drains and v2 boots, and with 502 if one
  comes while neither listens.
proxy: caddy

replicas: [blue]
serve: [--not-ready=3s, --on-term=reject, --drain=12s]
concurrency: 20
timing: {dur: 60s, deploy-at: 20s}

deploy:
  - stop: blue
  - {start: blue, version: v2}
expect-version: v2

cases:
  - name: fast-fresh
    conn: fresh
    mix: &fast
      - {class: fast, path: /fast}
  - {name: fast-reuse, conn: reuse, mix: *fast}
  - name: mixed-fresh
    conn: fresh
    mix: &mixed
      - {class: fast, path: /fast, weight: 90}
      - {class: slow, path: /slow, weight: 10}
  - {name: mixed-reuse, conn: reuse, mix: *mixed}

columns: [ok, 502, 503, transport, slow.ok]
# A process starts so fast that no request need come while neither listens.
expect: [pass==0, 503>=100, invalid==0]
published:
  note: >-
    By a Russian-language write-up. 12 runs of 1,200 requests on Docker Compose,
    where a container takes seconds to replace.
  figures: {ok: 12426, 502: 1246, 503: 728, transport: 0, slow.ok: 586}
