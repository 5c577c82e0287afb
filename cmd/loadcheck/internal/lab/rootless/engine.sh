# The first process in the new namespaces. It starts the engine and runs the command.
state=/run/engine
mkdir -p $state/home $state/tmp
unset DOCKER_CONTEXT DOCKER_TLS_VERIFY DOCKER_CERT_PATH
export HOME=$state/home TMPDIR=$state/tmp XDG_RUNTIME_DIR=$state
export DOCKER_HOST=unix://$state/docker.sock DOCKER_CONFIG=$state/home/.docker

echo "{\"deprecated-key-path\": \"$state/key.json\"}" >$state/daemon.json
setsid dockerd --rootless --userland-proxy=false --config-file $state/daemon.json --host "$DOCKER_HOST" \
	--data-root $state/data --exec-root $state/exec --pidfile $state/docker.pid >$state/docker.log 2>&1 &
engine=$!

tries=0
until docker version >/dev/null 2>&1; do
	tries=$((tries + 1))
	if [ $tries -gt 300 ] || ! kill -0 $engine 2>/dev/null; then
		echo "the engine did not start:" >&2
		tail $state/docker.log >&2
		exit 2
	fi
	sleep 0.2
done

"$@"
