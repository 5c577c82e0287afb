title: Compose replaces two containers one at a time; HAProxy finds them through Docker's DNS
finding: >-
  No request is dropped, but the requests in flight in a container that dies at
  SIGTERM run twice, POSTs too. Containers that drain avoid that.
like: haproxy-rolling
stack: compose-haproxy
proxy: ""
config: null

replicas: [haproxy, app]
serve: []
conn: auto
timing: {dur: 0s, deploy-at: 5s, stable-for: 5s, settle-timeout: 60s}
deploy:
  - run: |
      for old in $({{program "compose"}} ps --quiet app); do
        docker stop "$old"
        docker rm "$old"
        TAG=v2 {{program "compose"}} up --detach --no-deps --no-recreate --wait app
        sleep 4 # for HAProxy to find and check the new container
      done

cases:
  - name: killed
    config: {flags: "- --on-term=die"}
    expect: [errors==0, post_twice>0]
  - name: graceful
    config: {flags: "- --on-term=reject"}
    expect: [errors==0, unserved==0, executed_twice==0]

columns: [requests, errors, unserved, executed_twice, post_twice]
published:
  note: StatusDude's blog (June 2026) claims that no request is dropped.
  figures: {errors: 0}
