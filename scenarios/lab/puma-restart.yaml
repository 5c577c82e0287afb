title: A cluster of two workers, restarted with USR2 (hot) or USR1 (phased)
finding: >-
  Requests in flight finish, and new connections wait. But a worker that stops
  closes its idle connections, and a client that reuses one loses its request.
like: gunicorn-sync
stack: puma

serve: [--workers=2, --threads=16:16]
cases:
  - name: hot
    title: Hot restart, with USR2
    deploy:
      - install: v2
      - run: kill -USR2 "$(cat puma.pid)"
      - see: v2
  - name: phased
    title: Phased restart, with USR1
    deploy:
      - install: v2
      - run: kill -USR1 "$(cat puma.pid)"
      - see: v2

columns: [requests, errors, idle_close, race, in_flight, unserved]
expect: [http==0, executed_twice==0]
