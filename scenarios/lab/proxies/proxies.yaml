# How each proxy is run. The key is the program's name. It runs in a temporary
# folder that holds its config, which is made from the template of that name.
#
# Every config sends its number in X-Lab-Config. That is how the lab knows that
# a reload took effect.

caddy:
  install: install it with 'apt-get install caddy', 'brew install caddy' or 'conda install -c conda-forge caddy'
  version: [version]
  config: Caddyfile
  run: [run, --config, Caddyfile, --adapter, caddyfile]
  reload-command: [reload, --config, Caddyfile, --adapter, caddyfile]
  reload-by-hand: caddy reload --config Caddyfile

haproxy:
  install: install it with 'apt-get install haproxy' (and put /usr/sbin on PATH) or 'brew install haproxy'
  version: [-v]
  config: haproxy.cfg
  run: [-W, -db, -f, haproxy.cfg]
  reload-signal: SIGUSR2
  reload-by-hand: kill -USR2 "$HAPROXY_MASTER_PID"
  attempts-header: X-Retries

nginx:
  install: install it with 'apt-get install nginx' (and put /usr/sbin on PATH) or 'brew install nginx'
  version: [-v]
  config: nginx.conf
  # Under root, workers would run as a user who cannot read the folder. For
  # anyone else, nginx ignores "user".
  run: [-p, ./, -c, nginx.conf, -e, stderr, -g, "daemon off; user root;"]
  reload-signal: SIGHUP
  reload-by-hand: nginx -s reload
  attempts-header: X-Upstream

traefik:
  install: install it with 'conda install -c conda-forge traefik' or 'brew install traefik'
  version: [version]
  config: traefik-routes.yaml
  run:
    - --entrypoints.web.address={{.Addr}}
    - --providers.file.filename=traefik-routes.yaml
    - --providers.providersthrottleduration=100ms
    - --global.checknewversion=false
    - --global.sendanonymoususage=false
    - --log.nocolor
