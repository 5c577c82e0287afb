url: ${SERVICE_URL}
rps: 100
max-lag: 1m
requests:
  - { name: read, weight: 9, path: "/items/{{random 1 100}}" }
  - { name: write, path: /items, json: { id: "{{id}}" } }
