title: uvicorn workers under gunicorn, reloaded with HUP
finding: >-
  Requests in flight finish, but an old worker closes its idle connections, and a
  client that reuses one loses its request.
like: gunicorn-sync
stack: uvicorn
needs:
  - {program: gunicorn, install: "install it with 'apt-get install gunicorn' or 'pip install gunicorn'"}

command: gunicorn app:app --bind {{.Addr}} --pid gunicorn.pid --access-logfile -
serve: [--workers=2, --worker-class=uvicorn.workers.UvicornWorker]

columns: [requests, errors, idle_close, race, in_flight, unserved]
expect: [transport>0, http==0, executed_twice==0]
