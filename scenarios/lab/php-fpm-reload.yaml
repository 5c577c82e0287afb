title: php-fpm behind nginx, reloaded with USR2
finding: >-
  By default a reload kills the workers, and each request in flight gets a 502.
  With process_control_timeout they finish first, while new requests wait.
like: gunicorn-sync
stack: php-fpm
proxy: nginx
config:
  location: |
    fastcgi_pass app;
    fastcgi_param SCRIPT_FILENAME {{.Dir}}/replicas/app/index.php;
    fastcgi_param SCRIPT_NAME $uri;
    fastcgi_param REQUEST_METHOD $request_method;
    fastcgi_param REQUEST_URI $request_uri;
    fastcgi_param QUERY_STRING $query_string;

serve: []
deploy:
  - install: v2
  - run: kill -USR2 "$(cat php-fpm.pid)"
  - see: v2

cases:
  - name: default
    expect: [502>0, unserved>0]
  - name: process-control-timeout
    config: {global: process_control_timeout = 5s}
    expect: [errors==0, unserved==0]

columns: [requests, errors, 502, unserved, executed_twice]
expect: [executed_twice==0]
