title: Two Node replicas behind nginx, replaced one at a time
finding: >-
  With no SIGTERM handler, the POSTs in flight get a 502 and the GETs run twice.
  With one, they finish, and none runs twice. Since nginx is not told first, a
  request that it sends just as the replica stops can still get a 502, rarely.
like: uvicorn-rolling
stack: node

cases:
  - name: no-handler
    expect: [slow-post.errors>0, executed_twice>0]
  - name: handler
    config:
      shutdown: process.on('SIGTERM', () => server.close(() => process.exit()));
    expect: [errors==0, unserved==0, executed_twice==0]
