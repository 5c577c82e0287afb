# An API with authentication, POST bodies and test data:
#   SHOP_URL=https://shop.example.com/api SHOP_TOKEN=… loadcheck --scenario scenarios/shop.yaml
version: 1
url: ${SHOP_URL}
rps: 50
ramp: 10s
dur: 2m
poisson: true
skip: id # this service makes its own request ids
assert:
  - errors<0.1%
  - order.p90<2s

headers:
  Authorization: Bearer ${SHOP_TOKEN}
data: customers.csv

requests:
  - name: search
    weight: 6
    path: /products?q={{data.wish}}
    expect:
      headers:
        Content-Type: application/json
      contains: results

  - name: product
    weight: 3
    path: /products/{{random 1 500}}
    expect:
      status: [200, 404]

  - name: order
    weight: 1
    method: POST
    path: /orders
    headers:
      Idempotency-Key: "{{id}}"
    json:
      customer: "{{data.name}}"
      items:
        - product: "{{random 1 500}}"
          count: 1
    expect:
      status: 201
      json:
        order.state: accepted
