const fs = require('node:fs');
const http = require('node:http');

const log = (line) => fs.appendFileSync(process.env.APP_LOG, line + '\n');

const server = http.createServer((request, response) => {
  log(`began ${request.method} ${request.url}`);
  response.on('finish', () => log(`answered ${request.method} ${request.url}`));
  setTimeout(() => {
    response.setHeader('Content-Type', 'text/plain');
    response.end('Hello from {{.Version}}');
  }, request.url.startsWith('/slow') ? 3000 : 0);
});
server.listen(process.env.PORT, '127.0.0.1');

{{part "shutdown" ""}}
