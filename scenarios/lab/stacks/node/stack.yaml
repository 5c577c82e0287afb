driver: command
needs:
  - {program: node, install: "install it with 'apt-get install nodejs' or 'brew install node'"}
command: node app.js
env:
  PORT: "{{.Port}}"
  # pm2 gets a daemon of its own, which asks no server for news.
  PM2_HOME: "{{.Dir}}/pm2"
  PM2_DISCRETE_MODE: "true"
  PM2_DISABLE_VERSION_CHECK: "true"
  PM2_NO_INTERACTION: "true"
  APP_LOG: "{{.Log}}"
version-regex: 'from (\w+)'
log: {began: "began ", answered: "answered "}
