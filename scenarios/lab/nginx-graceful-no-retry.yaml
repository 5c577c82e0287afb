title: One of two replicas stops gracefully; retries are off
finding: >-
  Work in flight finishes, but nginx learns that the replica is gone only by
  failing a request on it.
like: nginx-killed-no-retry

serve: [--on-term=close]

expect: [502>0, p99<5, confirmed==0, executed_twice==0]
published:
  note: >-
    By dev.to/remdore, in "Your zero-downtime deploy is probably fine". One run with
    10 closed-loop clients, so with 5 requests in flight on a replica to our 30.
  figures: {requests: 71, errors: 1, p50: 3.02, p99: 3.05}
