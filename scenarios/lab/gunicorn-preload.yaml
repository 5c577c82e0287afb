title: Sync workers with --preload, reloaded with HUP or replaced with USR2
finding: >-
  HUP loses nothing, but deploys nothing either: the new workers are copies of
  the old master. USR2 starts a new master, and loses nothing.
like: gunicorn-sync

serve: [--workers=12, --preload]
expect-version: ""

cases:
  - name: hup
    title: With --preload, reload with HUP
    deploy:
      - install: v2
      - run: kill -HUP "$(cat gunicorn.pid)"
      - sleep: 2s
    expect: [not_deployed>0]
  - name: usr2
    title: With --preload, start a new master with USR2
    command: ./stay.sh gunicorn app:app --bind {{.Addr}} --pid gunicorn.pid --access-logfile -
    deploy:
      - install: v2
      - run: kill -USR2 "$(cat gunicorn.pid)"
      - see: v2
      - run: kill -TERM "$(cat gunicorn.pid)"
    expect-version: v2

columns: [requests, errors, unserved, not_deployed]
expect: [errors==0, unserved==0]
