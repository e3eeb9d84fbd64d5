# shellcheck shell=bash disable=SC2154
# Builds the images from the shipped Dockerfiles. What those would take from a registry is made from
# this machine's files instead.

export CONTAINERS_CONF=$WORK/containers.conf
cat >"$CONTAINERS_CONF" <<END
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[network]
network_backend = "cni"
network_config_dir = "$WORK/podman-networks"
END

recipes=$here/../../examples/deploy
# Podman's own format has no HEALTHCHECK. Kubernetes takes a short name to be in docker.io/library.
build() { podman build --quiet --pull=never --format docker --tag "docker.io/library/$1" "${@:2}" >/dev/null; }
# Builds the image $1 from the folder $2 and a Dockerfile with the lines that follow.
build_from_lines() { printf '%s\n' "${@:3}" | build "$1" --file - "$2"; }

# The files that the Dockerfile's first stage leaves. That stage is not run.
install -D "$BINARY" stage/src/target/static/lastcall
install -Dm 644 {,stage}/etc/ssl/certs/ca-certificates.crt
mkdir empty
build lastcall:0.2.0 --file "$recipes/Dockerfile" --build-context build=stage empty

mkdir -p site/public
echo -n 'the site' >site/public/index.html
truncate --size 16M site/public/large
build_from_lines my-site:1 site 'FROM lastcall:0.2.0' 'COPY public /srv/www'

install -D "$(node -p process.execPath)" node/usr/local/bin/node
ldd node/usr/local/bin/node | grep -o '/[^ ]*' | xargs cp --dereference --parents --target-directory node
build_from_lines node:local node 'FROM scratch' 'COPY . /' 'ENV PATH=/usr/local/bin'
mkdir -p app/node_modules
cp "$here"/servers/*.js app
cp -rL "$NODE_PATH/ws" app/node_modules
build my-app:1 --file "$recipes/node.Dockerfile" --from node:local app

CGO_ENABLED=0 go build -o go/server "$here/servers/server.go"
build_from_lines my-go:1 go 'FROM lastcall:0.2.0' 'COPY server /' \
  'ENV STATUS_LISTEN=http://:9090' 'CMD ["run", "--", "/server"]'

# Every pod has a process that only holds its namespaces.
install -D "$(command -v catatonit)" pause/pause
build_from_lines pause:1 pause 'FROM scratch' 'COPY pause /' 'ENTRYPOINT ["/pause", "-P"]'
