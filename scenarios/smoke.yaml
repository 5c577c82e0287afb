# A health check for any service:
#   loadcheck --scenario scenarios/smoke.yaml "$URL"
version: 1
rps: 10
dur: 30s
wait-ready: 1m
fail-fast: true
assert:
  - errors==0
  - health.p90<2s

requests:
  - name: health
    path: /health
    expect:
      status: 200
