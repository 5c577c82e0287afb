# Format version 1 with every key. Later versions of loadcheck must read it as it is.
version: 1
url: https://api.example.com/v2
rps: 12.5
dur: 90
stages: [10s:0-50, 20s:50]
poisson: true
warmup: 5s
seed: 7
concurrency: 64
max-lag: 2s
timeout: 9s
wait-ready: 1m
conn: both
stale: redial
idle-timeout: 4s
http2: true
insecure: true
resolve: api.example.com:443:127.0.0.1
id-header: X-Trace
id-field: meta.id
version-header: X-Build
version-field: meta.build
require: [id, version]
skip: json
assert: [errors<1%, buy.p99<2s]
fail-fast: true
deploy: ./deploy.sh
deploy-at: 20s
deploy-timeout: 5m
settle-timeout: 1m
expect-version: 1.10
stable-for: 30s
backend-log: app.log
backend-log-match: start
instance-header: X-Pod
attempts-header: X-Retries
attempts-base: 1
headers:
  Authorization: Bearer ${TOKEN}
expect:
  status: [2xx, 304]
data: users.csv
requests:
  - path: /
  - name: buy
    weight: 3
    method: PUT
    path: /cart/{{data.user}}?n={{seq}}
    headers:
      Idempotency-Key: "{{id}}"
    json: { user: "{{data.user}}", pick: "{{random 1 1000}}", gift: false }
    expect:
      status: 201
      headers: { Location: "" }
      contains: thanks
      matches: order-\d+
      json: { order.total: 9.5 }
      size: 10-2000
      sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
  - { name: text, body: hello }
  - { name: file, body-file: users.csv }
  - { name: template, body-template: users.csv }
