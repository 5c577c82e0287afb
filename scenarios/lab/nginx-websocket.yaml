title: WebSockets are open while nginx reloads twice, and then v1 stops
finding: >-
  The old worker keeps them until v1 closes them in good order. If
  worker_shutdown_timeout comes first, it cuts them all.
like: caddy-websocket
proxy: nginx
needs: []
config:
  location: |
    proxy_pass http://app;
    proxy_http_version 1.1;
    proxy_set_header Host $http_host;
    proxy_set_header Upgrade $http_upgrade;
    proxy_set_header Connection $connection_upgrade;
  http: map $http_upgrade $connection_upgrade { default upgrade; "" close; }

cases:
  - name: default
    expect: [streams_cut==0, streams_closed==10]
  - name: worker-shutdown-timeout
    config: {main: worker_shutdown_timeout 2s;}
    expect: [streams_cut>=10]
