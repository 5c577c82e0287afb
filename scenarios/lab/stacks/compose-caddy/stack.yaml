driver: compose
needs:
  - program: caddy
    version: [version]
    install: install it with 'apt-get install caddy', 'brew install caddy' or 'conda install -c conda-forge caddy'
env: {TAG: v1}
instance-header: X-Instance-ID
log: {began: '"event":"start"', answered: '"event":"end"'}
