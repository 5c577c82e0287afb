http:
  routers:
    app:
      rule: PathPrefix(`/`)
      service: app
      middlewares:
        - lab
        {{part "use" "        "}}
  middlewares:
    lab:
      headers:
        customResponseHeaders:
          X-Lab-Config: "{{.Generation}}"
    {{part "middlewares" "    "}}
  services:
    app:
      loadBalancer:
        {{part "loadBalancer" "        "}}
        servers:
          {{- range .Routed}}
          - url: http://{{.}}
          {{- end}}
