version: 1
rps: 20
dur: 500ms
seed: 7
max-lag: 30s
skip: id
assert: [errors==0, order.p50<20s]
headers:
  X-Shop: north
data: customers.csv
requests:
  - name: search
    weight: 2
    path: /products?q={{data.wish}}&page={{random 1 500}}
    expect:
      status: [200, 404]
  - name: order
    weight: 1
    method: POST
    path: /orders/{{seq}}
    json: {customer: "{{data.name}}", count: 1}
    expect:
      contains: ok
