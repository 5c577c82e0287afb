title: v2 dies 2.5 s after each boot and is restarted at once
finding: >-
  Two health probes call the crashing v2 live. loadcheck fails it as unstable,
  and the rollback brings v1 back under load. A stable v2 passes.
proxy: haproxy
config:
  # The reload costs no request and retries cover the restarts, so that little
  # but the instance ids gives the crashes away.
  defaults: |
    option idle-close-on-response
    retries 5
    retry-on conn-failure empty-response

replicas: [blue]
mix:
  - {class: fast, path: /fast}
timing: {dur: 0s, deploy-at: 5s, stable-for: 15s}
quick: {deploy-at: 1s, stable-for: 5s, settle-timeout: 10s}
expect-version: v2

cases:
  - name: crashing
    deploy:
      - {start: green, version: v2, restart: true, serve: [--crash-after=2.5s]}
      - {ready: green, every: 1s, passes: 2}
      - route: [green]
      - drain: blue
      - stop: blue
    expect: [pass==0, stable==0, unstable>0, lasted<60]
  - name: stable
    title: The same switch to a v2 that stays up
    deploy:
      - {start: green, version: v2, restart: true}
      - {ready: green, every: 1s, passes: 2}
      - route: [green]
      - drain: blue
      - stop: blue
    expect: [fail==0, inconclusive==0]

rollback:
  deploy:
    - {start: blue, version: v1}
    - ready: blue
    - route: [blue]
    - drain: green
    - stop: green
  expect-version: v1
  expect: [unstable==0, stable>0]

columns: [requests, errors, confirmed, unstable, lasted]
