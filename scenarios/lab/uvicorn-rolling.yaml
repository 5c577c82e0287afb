title: Two uvicorns behind nginx, replaced one at a time
finding: No request fails and none is executed twice.
like: gunicorn-sync
stack: uvicorn
proxy: nginx
config:
  location: proxy_pass http://app;

replicas: [a, b]
serve: []
deploy:
  - stop: a
  - {start: a, version: v2}
  # nginx leaves out a replica that refused a connection for 10 s (fail_timeout).
  - see: v2
  - stop: b
  - {start: b, version: v2}

expect: [errors==0, unserved==0, executed_twice==0]
