title: Stop uvicorn, then start it again
finding: >-
  Requests in flight finish, but connections are refused from the SIGTERM until
  the new process listens.
like: gunicorn-sync
stack: uvicorn

serve: []
deploy:
  - stop: app
  - {start: app, version: v2}

expect: [pass==0, unserved>0, executed_twice==0]
