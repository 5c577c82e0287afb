# Builds the Dockerfile's last stage, which is $1, on a stand-in for its first
# that holds the binary from standard input. Then the image judges a server,
# confined as the manifest of "loadcheck job" confines it.
set -euo pipefail
cd "$HOME"

mkdir -p build/out build/etc/ssl/certs context
cat >build/out/loadcheck
chmod 755 build/out/loadcheck
mkdir -m 1777 build/out/tmp
cp /etc/ssl/certs/ca-certificates.crt build/etc/ssl/certs/
tar --create --directory build . | docker import - build
echo "$1" >context/Dockerfile
DOCKER_BUILDKIT=0 docker build --tag loadcheck context

docker network create test
docker run --detach --network test --name healthy loadcheck serve --listen 0.0.0.0:8080
docker run --detach --network test --name booting loadcheck serve --listen 0.0.0.0:8080 --not-ready 1h

# With nothing mounted, the image's own /tmp must take the outputs.
docker run --rm --network test loadcheck http://healthy:8080/ --wait-ready 30s --dur 1s --max-lag 10s --log run.jsonl

mkdir -m 777 logs
confined() {
	docker run --rm --network test --read-only --cap-drop ALL --security-opt no-new-privileges \
		--tmpfs /tmp --volume "$PWD/logs:/logs" loadcheck "$@"
}
confined http://healthy:8080/ --dur 2s --max-lag 10s --expect-version v1 --log /logs/run.jsonl
[[ $(stat --format %u logs/run.jsonl) == 65532 ]]
confined report /logs/run.jsonl | grep 'PASS: 40 of 40'
code=0
confined http://booting:8080/ --dur 1s || code=$?
[[ $code == 1 ]]
echo passed
