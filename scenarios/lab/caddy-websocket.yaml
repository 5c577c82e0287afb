title: WebSockets are open while Caddy reloads twice, and then v1 stops
finding: >-
  Each reload closes every WebSocket, in good order. With stream_close_delay they
  stay until v1 closes them.
proxy: caddy
needs:
  - program: caddy
    version: [version]
    at-least: 2.7.0
    install: install it with 'conda install -c conda-forge caddy' or 'brew install caddy'

replicas: [blue]
# Fresh connections keep the reload's idle closes out of the picture.
conn: fresh
mix:
  - {class: get, path: /fast}
streams:
  - {path: /ws, websocket: true, count: 10}
timing: {dur: 0s, deploy-at: 3s, stable-for: 3s}
quick: {deploy-at: 2s, stable-for: 2s}

deploy:
  - route: [blue]
  - sleep: 4s
  - {start: green, version: v2}
  - route: [green]
  - sleep: 4s
  - stop: blue
expect-version: v2

cases:
  - name: default
    expect: [streams_closed>10]
  - name: stream-close-delay
    config: {reverse_proxy: stream_close_delay 5m}
    expect: [streams_cut==0, streams_closed==10]

columns: [errors, streams_cut, streams_closed]
