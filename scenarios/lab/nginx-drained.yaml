title: One of two replicas is taken out by a reload, then stopped
finding: >-
  Nothing is retried and no request gets a 502. Only a client that reuses a
  connection can lose a request, to the reload.
like: nginx-graceful-no-retry

quick: {dur: 0s, deploy-at: 4s, stable-for: 1s}
deploy:
  - route: [b]
  - drain: a
  - stop: a

cases:
  - {name: fresh, conn: fresh, expect: [errors==0]}
  - {name: reuse, conn: reuse}

expect: [http==0, invalid==0, confirmed==0, executed_twice==0]
published:
  note: >-
    By dev.to/remdore, in "Your zero-downtime deploy is probably fine". One run with
    10 closed-loop clients, so with 5 requests in flight on a replica to our 30.
  figures: {requests: 70, errors: 0, p50: 3.02, p99: 3.05}
