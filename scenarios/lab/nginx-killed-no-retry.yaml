title: One of two replicas dies; retries are off
finding: Each request that was in flight on the dead replica gets a 502, and none is executed twice.
like: nginx-killed

config:
  location: |
    proxy_pass http://app;
    proxy_next_upstream off;

expect: [502>=15, confirmed==0, executed_twice==0]
published:
  note: >-
    By dev.to/remdore, in "Your zero-downtime deploy is probably fine". One run with
    10 closed-loop clients, so with 5 requests in flight on a replica to our 30.
  figures: {requests: 70, errors: 5, p50: 3.01, p99: 3.05}
