title: One of two replicas dies; nginx retries
finding: >-
  No request fails, yet each one that was in flight on the dead replica is
  executed twice. The only sign is a doubled p99.
proxy: nginx
config:
  # Retrying on "error timeout" is the default.
  location: proxy_pass http://app;

replicas: [a, b]
serve: [--on-term=die]
mix:
  - {class: slow, path: /slow}
timing: {dur: 21s, deploy-at: 10s}
quick: {dur: 10s, deploy-at: 6s, stable-for: 0s}

deploy:
  - stop: a

columns: [requests, errors, p50, p99, suspected, confirmed, executed_twice]
expect: [errors==0, p99>5, suspected>0, confirmed>0, executed_twice>0]
published:
  note: >-
    By dev.to/remdore, in "Your zero-downtime deploy is probably fine". One run with
    10 closed-loop clients, so with 5 requests in flight on a replica to our 30.
  figures: {requests: 65, errors: 0, p50: 3.01, p99: 5.94}
