driver: compose
needs:
  - program: haproxy
    version: [-v]
    install: install it with 'apt-get install haproxy' (and put /usr/sbin on PATH) or 'brew install haproxy'
env: {TAG: v1}
instance-header: X-Instance-ID
log: {began: '"event":"start"', answered: '"event":"end"'}
