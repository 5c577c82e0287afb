title: The same restarts of puma, behind nginx
finding: >-
  No request fails and none is executed twice. nginx keeps the clients'
  connections, and opens a new one to puma for each request.
like: puma-restart
proxy: nginx
config:
  location: proxy_pass http://app;

columns: [requests, errors, unserved, executed_twice]
expect: [errors==0, unserved==0, executed_twice==0]
