title: Reload twice, with and without keepalive_min_timeout
finding: >-
  A reload closes idle connections, and a client that reuses one loses its
  request. With keepalive_min_timeout no request fails.
like: haproxy-reload
proxy: nginx
needs:
  - program: nginx
    version: [-v]
    at-least: 1.27.4
    install: install it with 'conda install -c conda-forge nginx' or 'brew install nginx'
config:
  location: proxy_pass http://app;

cases:
  - name: plain
    title: Reload twice
    expect: [stale_conn>0]
  - name: keepalive-min-timeout
    title: Reload twice, with keepalive_min_timeout
    config: {http: keepalive_min_timeout 5s;}
    expect: [errors==0]

expect: [http==0, executed_twice==0]
