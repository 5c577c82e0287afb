package advice

import "github.com/loadcheck/loadcheck/internal/stack"

// What to change in each stack. The lab runs each of these beside the setting that does harm.

const drainOnStop = "Have each replica finish its requests on SIGTERM, and stop routing to it first."

// finishOnStop keeps a stack from cutting the requests that are in flight.
var finishOnStop = map[stack.Name]string{
	stack.Gunicorn: "Reload with HUP, and give --graceful-timeout time for the slowest request.",
	stack.PHPFPM:   "Set process_control_timeout, so that php-fpm lets its workers finish at a reload.",
	stack.Node: "Handle SIGTERM and SIGINT: answer with Connection: close for a while, then call server.close(). " +
		"Give pm2 a --kill-timeout for that.",
}

// reloadInPlace brings new code without closing the listening socket.
var reloadInPlace = map[stack.Name]string{
	stack.Gunicorn: "Reload gunicorn with HUP, or with USR2 if it has --preload, in place of stopping it.",
	stack.Puma:     "Restart puma with USR2 or USR1, in place of stopping it.",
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

// keepUnread keeps a proxy from hanging up on the requests that it has yet to read when it is reloaded. That can come
// any time after they were sent, and is no replica's doing: for a lost replica the proxy would answer 502.
var keepUnread = map[stack.Name]string{
	stack.Caddy: "Caddy hung up with no response, as it does at a reload: " +
		"switch replicas by their health checks, with no reload.",
}

// streamTimeout ends the streams that a proxy's old workers still hold.
var streamTimeout = map[stack.Name]string{
	stack.Nginx:   "worker_shutdown_timeout",
	stack.HAProxy: "hard-stop-after",
	stack.Caddy:   "stream_close_delay",
}
