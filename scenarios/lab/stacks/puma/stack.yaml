driver: command
needs:
  - {program: puma, install: "install it with 'apt-get install puma' or 'gem install puma'"}
command: puma config.ru --bind tcp://{{.Addr}} --pidfile puma.pid --environment production --log-requests
version-regex: 'from (\w+)'
log: {began: "began ", answered: '" 200 '}
