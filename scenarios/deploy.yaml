# A zero-downtime check. The command runs in this file's folder, and the load
# goes on until the service has settled:
#   DEPLOY=/path/to/deploy.sh loadcheck --scenario scenarios/deploy.yaml --expect-version v2 "$URL"
version: 1
rps: 20
conn: both
deploy: '"${DEPLOY}"'
deploy-at: 10s
stable-for: 15s
require: [id, version]

requests:
  - { name: fast, weight: 90, path: /fast }
  - { name: slow, weight: 10, path: /slow }
