package advice

import "github.com/loadcheck/loadcheck/internal/stack"

// What to change in each stack. The lab runs each of these beside the setting that does harm.

const drainOnStop = "Have each replica finish its requests on SIGTERM, and stop routing to it first."

// finishOnStop keeps a stack from cutting the requests that are in flight.
var finishOnStop = map[stack.Name]string{
	stack.Gunicorn: "Give threaded workers --keep-alive 0, or else raise --graceful-timeout.",
	stack.PHPFPM:   "Set process_control_timeout, so that php-fpm lets its workers finish at a reload.",
	stack.Node:     "Handle SIGTERM and SIGINT: answer with Connection: close for a while, then call server.close().",
}

const announceClose = "Have the server answer with Connection: close for a while before it stops."

// keepIdle keeps a stack from closing idle connections unannounced.
var keepIdle = map[stack.Name]string{
	stack.Nginx:    "Set keepalive_min_timeout 5s (nginx 1.27.4 or later), or switch replicas with no reload.",
	stack.HAProxy:  "Set option idle-close-on-response.",
	stack.Caddy:    "Caddy does that at each reload: switch replicas by their health checks, with no reload.",
	stack.Gunicorn: "Put nginx in front, which keeps the clients' connections, or give threaded workers --keep-alive 0.",
	stack.Puma:     "Put nginx in front, which keeps the clients' connections.",
	stack.Uvicorn:  "Put nginx in front, which keeps the clients' connections.",
	stack.Node:     "Answer with Connection: close for a while before calling server.close().",
}

// streamTimeout ends the streams that a proxy's old workers still hold.
var streamTimeout = map[stack.Name]string{
	stack.Nginx:   "worker_shutdown_timeout",
	stack.HAProxy: "hard-stop-after",
	stack.Caddy:   "stream_close_delay",
}
