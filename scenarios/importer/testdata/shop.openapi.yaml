openapi: 3.1
info: {title: Shop, version: 1.0}
servers:
  - url: https://{stage}.shop.test/v1/
    variables: {stage: {default: api}}
  - url: http://localhost:8080/dev
security:
  - digest: []
  - key: []
paths:
  /items:
    get:
      parameters:
        - {name: since, in: query, required: true, example: 2026-01-02}
        - {name: tags, in: query, required: true, explode: false, example: [a b, é]}
        - {name: by, in: query, required: true, style: deepObject, example: {price: 1.10}}
        - {name: page, in: query, schema: {default: 1}}
        - {name: X-Tenant, in: header, required: true, schema: {$ref: "#/components/schemas/Tenant", example: "${A}"}}
      responses:
        200: {$ref: "https://elsewhere.test/responses.yaml#/List"}
    post:
      security: [{oauth: [write]}]
      requestBody:
        content:
          application/xml: {}
          application/json: {schema: {$ref: "#/components/schemas/Item"}}
  /items/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    get: {security: []}
    delete:
      parameters:
        - {name: id, in: path, required: true, schema: {type: integer}}
  /events:
    get: {responses: {200: {content: {text/event-stream: {}}}}}
  /old:
    get: {security: [], responses: {308: {description: Moved}}}
  /login:
    post:
      security: []
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {required: [user, password], properties: {user: {default: ann}, password: {example: s3cr3t}}}
components:
  parameters:
    id: {name: id, in: path, required: true, examples: {a: {value: 1234567890123456789}}}
  schemas:
    Tenant: {type: string}
    Named: &named {required: [name], properties: {name: {examples: [pen]}}}
    Item:
      allOf:
        - <<: *named
        - required: [id, value, sizes]
          properties:
            id: {readOnly: true}
            value: {maximum: 9223372036854775807, default: 0}
            sizes: {type: array, items: {oneOf: [{type: string}, {enum: [null, S]}]}}
            parent: {$ref: "#/components/schemas/Item"}
  securitySchemes:
    digest: {type: http, scheme: digest}
    key: {type: apiKey, in: header, name: X-API-Key}
    oauth: {type: oauth2, flows: {clientCredentials: {tokenUrl: /token, scopes: {}}}}
