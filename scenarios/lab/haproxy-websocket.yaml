title: WebSockets are open while HAProxy reloads twice, and then v1 stops
finding: >-
  The old process keeps them until v1 closes them in good order. If
  hard-stop-after comes first, it cuts them all.
like: caddy-websocket
proxy: haproxy
needs: []
config:
  defaults: timeout tunnel 1h

cases:
  - name: default
    expect: [streams_cut==0, streams_closed==10]
  - name: hard-stop-after
    config: {global: hard-stop-after 2s}
    expect: [streams_cut>=10]
