title: One of two replicas dies under slow requests
finding: nginx retries what was in flight, so those requests are executed twice.
proxy: nginx
config:
  location: proxy_pass http://app;
replicas: [a, b]
serve: [--on-term=die, --slow=500ms]
rps: 40
concurrency: 100
conn: reuse
mix:
  - {class: slow, path: /slow, method: GET, weight: 1}
timing: {dur: 5s, deploy-at: 3s, stable-for: 0s}
quick: {dur: 2500ms, deploy-at: 1500ms}
cases:
  - name: killed
    deploy:
      - sleep: 10ms
      - stop: a
    expect: [executed_twice>0]
columns: [requests, errors, 502, slow.ok, p99, suspected, confirmed, executed_twice, post_twice, lasted]
expect: [errors==0, confirmed>0]
published:
  note: Made-up figures, to show the format.
  figures: {errors: 0}
