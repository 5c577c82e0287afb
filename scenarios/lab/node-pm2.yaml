title: A pm2 cluster of two workers, reloaded
finding: >-
  pm2 stops a worker with SIGINT, which cuts its requests. server.close() lets
  them finish, but drops idle connections. A handler that first asks clients to
  leave loses nothing.
like: gunicorn-sync
stack: node
needs:
  - {program: pm2-runtime, install: "install it with 'npm install --global pm2'"}

# After listen-timeout, 3 s by default, pm2 stops the old worker even if the new
# one does not listen yet.
command: pm2 start app.js --instances 2 --no-daemon --listen-timeout=30000
serve: []
deploy:
  - install: v2
  - run: pm2 reload app
  - see: v2

cases:
  - name: no-handler
    expect: [transport>0]
  - name: close
    serve: [--kill-timeout=10000]
    config:
      shutdown: process.on('SIGINT', () => server.close(() => process.exit()));
  - name: drain
    serve: [--kill-timeout=10000]
    config:
      shutdown: |
        process.on('SIGINT', () => {
          // Tell each client to leave its connection, and wait until all have.
          // server.close() would drop the idle ones under them.
          server.prependListener('request', (_, response) => response.setHeader('Connection', 'close'));
          require('node:net').Server.prototype.close.call(server, () => process.exit());
        });
    expect: [errors==0, unserved==0]

columns: [requests, errors, idle_close, race, in_flight, unserved]
expect: [executed_twice==0]
