title: Two Node replicas behind nginx, replaced one at a time
finding: >-
  With no SIGTERM handler, the POSTs in flight get a 502 and the GETs run twice.
  With one, no request fails and none is executed twice.
like: uvicorn-rolling
stack: node

cases:
  - name: no-handler
    expect: [slow-post.errors>0, executed_twice>0]
  - name: handler
    config:
      shutdown: process.on('SIGTERM', () => server.close(() => process.exit()));
    expect: [errors==0, unserved==0, executed_twice==0]
