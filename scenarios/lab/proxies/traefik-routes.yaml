http:
  routers:
    app:
      rule: PathPrefix(`/`)
      service: app
      {{if or .Generation (part "use" "")}}middlewares:{{end}}
        {{if .Generation}}- lab{{end}}
        {{part "use" "        "}}
  {{if or .Generation (part "middlewares" "")}}middlewares:{{end}}
    {{- if .Generation}}
    lab:
      headers:
        customResponseHeaders:
          X-Lab-Config: "{{.Generation}}"
    {{- end}}
    {{part "middlewares" "    "}}
  services:
    app:
      loadBalancer:
        {{part "loadBalancer" "        "}}
        servers:
          {{- range .Routed}}
          - url: http://{{.}}
          {{- end}}
