title: One of two Node replicas, with no SIGTERM handler, stops; nginx retries
finding: >-
  No request fails, yet each one that was in flight on the stopped replica is
  executed twice. The only sign is a doubled p99.
like: nginx-killed
stack: node

serve: []

expect: [errors==0, p99>5, confirmed>0, executed_twice>0]
published:
  note: >-
    By dev.to/remdore, in "Your zero-downtime deploy is probably fine". One run with
    10 closed-loop clients, so with 5 requests in flight on a replica to our 30.
  figures: {requests: 65, errors: 0, p50: 3.01, p99: 5.94}
