title: One of two replicas stops gracefully; nginx retries
finding: >-
  No request fails and none is executed twice. nginx retries only connections
  that were refused.
like: nginx-killed

serve: [--on-term=close]

expect: [errors==0, confirmed>0, executed_twice==0]
published:
  note: >-
    By dev.to/remdore, in "Your zero-downtime deploy is probably fine". One run with
    10 closed-loop clients, so with 5 requests in flight on a replica to our 30.
  figures: {requests: 70, errors: 0, p50: 3.02, p99: 3.04}
