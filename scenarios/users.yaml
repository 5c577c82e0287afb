# Users, a journey, a write and a page, for the shop in `loadcheck serve`.
# `loadcheck help demo` says how to make its deploy lose each of them.
version: 1
users: 5
login:
  - { method: POST, path: /login }

requests:
  - { name: profile, path: /me }
  - name: checkout
    steps:
      - { name: cart, path: /carts, json: {}, capture: { cart: { json: id } } }
      - { name: pay, after: 1s, method: POST, path: "/carts/{{captured.cart}}/pay" }
  - name: order
    path: /orders
    json: { ref: "{{id}}" }
    verify: { path: "/orders?ref={{id}}", count: total }
  - { name: page, path: /shop, assets: true }
