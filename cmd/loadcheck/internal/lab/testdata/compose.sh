# Runs Compose experiments beside a project of the user's, and checks after each
# ending that the engine holds just what it held before.
set -euo pipefail
set -m # so that a job in the background can be interrupted
cd "$HOME"

holdings() {
	docker ps --all --format '{{.Names}} {{.State}}'
	docker images --format '{{.Repository}}'
	docker volume ls --quiet
	docker network ls --format '{{.Name}}'
}
untouched() { diff before <(holdings | sort); }
eventually() {
	for _ in $(seq 120); do "$@" >/dev/null && return; sleep 0.5; done
	"$@"
}
running() { [[ $(docker ps --quiet | wc -l) == "$1" ]]; }

# The user's project has the name that the lab's folder would give, and their shell names it too.
tar --create --files-from /dev/null | docker import - theirs
docker volume create database
docker create --name theirs --label com.docker.compose.project=project --label com.docker.compose.service=blue \
	--label com.docker.compose.config-hash=1 --label com.docker.compose.oneoff=False theirs none
export COMPOSE_PROJECT_NAME=project TAG=v9
holdings | sort >before

loadcheck lab --quick --parallel 2 compose-rolling
untouched

echo "== Ctrl-C, with Compose as a plugin of docker"
mkdir -p "$DOCKER_CONFIG/cli-plugins"
ln -s "$(command -v docker-compose)" "$DOCKER_CONFIG/cli-plugins/"
docker compose version
loadcheck lab compose-recreate &
eventually running 2
docker ps --format '{{.Ports}}' | grep -E '^127\.0\.0\.1:[0-9]+->8080/tcp$'
kill -INT $!
wait $! || [[ $? == 3 ]]
untouched
[[ -z $(ls "$TMPDIR" | grep loadcheck-lab) ]]

echo "== a step that fails, and projects that name the user's volume"
cat >fails.yaml <<'END'
{like: compose-recreate, title: Fails, cases: [{name: only, mix: [path: /fast]}], columns: [ok], deploy: [run: exit 7]}
END
for name in uses declares; do
	mkdir $name
	echo '{driver: compose, log: {began: a, answered: b}}' >$name/stack.yaml
	echo 'volumes: {data: {name: database}}' >$name/compose.yaml
	echo "{title: T, stack: ./$name, replicas: [a], mix: [path: /], deploy: [sleep: 1s]}" >$name.yaml
done
echo 'services: {a: {image: theirs, volumes: ["data:/data"]}}' >>uses/compose.yaml
echo 'services: {a: {image: theirs}}' >>declares/compose.yaml
loadcheck lab --quick fails.yaml uses.yaml declares.yaml >out 2>&1 || [[ $? == 3 ]]
cat out
grep -q 'exit status 7' out
grep -q '"database" may exist already' out
untouched

echo "== killed in the middle of a step"
echo '{like: compose-recreate, title: Loops, deploy: [run: "while :; do {{program \"compose\"}} up -d green; done"]}' \
	>loops.yaml
loadcheck lab --quick loops.yaml &
eventually running 3
kill -KILL $!
eventually untouched
sleep 2
untouched
echo passed
