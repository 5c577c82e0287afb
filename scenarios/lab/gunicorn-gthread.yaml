title: Threaded workers, reloaded with HUP
finding: >-
  An old worker drops the connections that it kept alive, and the requests that
  wait on them. With keep-alive off, no request fails.
like: gunicorn-sync

cases:
  - name: hup
    serve: [--workers=2, --worker-class=gthread, --threads=16]
    expect: [transport>0]
  - name: no-keep-alive
    serve: [--workers=2, --worker-class=gthread, --threads=16, --keep-alive=0]
    expect: [errors==0, unserved==0]

columns: [requests, errors, idle_close, race, in_flight, unserved]
expect: [executed_twice==0]
