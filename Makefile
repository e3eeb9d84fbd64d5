.DEFAULT_GOAL := help
.PHONY: help run test test-posix test-services lint doc drill bench

# The packaged crate has neither the tests nor the workspace's other packages.
STANDALONE = help run doc static check-macos cross
IS_PACKAGE = $(if $(wildcard tests/main.rs examples/tools),,yes)
UNAVAILABLE = $(if $(IS_PACKAGE),$(filter-out $(STANDALONE) cross-%,$(MAKECMDGOALS)))
$(if $(UNAVAILABLE),$(error make $(UNAVAILABLE) needs the repository; this is the packaged crate))

# Selects the workspace of the tools with heavy dependencies, without leaving this folder.
TOOLS = --manifest-path examples/tools/Cargo.toml --config examples/tools/.cargo/config.toml

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
	@$(if $(IS_PACKAGE),echo "This is the packaged crate. All but these need the repository: $(STANDALONE)")

# `exec`, so that a signal sent to make reaches the server and not a shell in between.
run: ## Start the server on 127.0.0.1:3800; Ctrl-C shuts it down
	@exec cargo run --release -- $(ARGS)

# Every target here tests with all features, so that they share one build.
test: ## Run the tests: [ARGS=shutdown::]
	cargo test --all-features $(ARGS)

# Another system or processor makes no difference to these, so the runs for one leave them out.
PORTABLE = architecture:: bin::cli bin::headers bin::options bin::typing examples::deploy \
	ext::cookie ext::cors ext::json ext::metrics ext::overload ext::report ext::worker \
	http::error_pages http::extensions http::mounts http::router http::test_client lifecycle::reporting
# These take minutes under an emulator, and use the processor only in ways that other tests do.
SLOW_WHEN_EMULATED = a_hundred_restarts bin::run::deploys bin::run::settings bin::run::starting bin::run::stopping \
	examples:: ext::client ext::form ext::pool ext::proxy ext::sse ext::trace http::answers http::exchanges http::panic_policy
ARGS_OR_SYSTEM_TESTS = $(or $(ARGS),-- $(PORTABLE:%=--skip %))

test-posix: export RUSTFLAGS = --cfg lastcall_posix
test-posix: ## Run those that touch the system again, on the portable system calls: [ARGS=sockets::]
	cargo build --all-features --target-dir target/posix --examples
	cargo test --all-features --target-dir target/posix --tests $(ARGS_OR_SYSTEM_TESTS)

test-services: ## Run the tests that `make test` skips, against real servers: [RUN_ROUNDS=100]; needs root, caddy, chromium, chromium-driver, curl, gunicorn, haproxy, iproute2, libsqlite3-dev, nginx, node, node-express, node-ws, npm, openssl, pgbouncer, postgresql, redis-server, systemd, uvicorn, python3-django, python3-dotenv, python3-prometheus-client and python3-websockets
	cargo build --all-features --examples
	cargo test --all-features --tests -- --ignored --skip restart::released
	cargo test $(TOOLS) -p tasks -p sensors

.PHONY: test-containers rollouts
test-containers: static ## Run the images in podman, and the manifests in a Kubernetes of their own; needs root and `.ci/install containers`
	tests/containers/run --test --test-concurrency=2 --test-reporter=spec podman.mjs kubernetes.mjs

rollouts: static ## Count what Node and Go lose in rolling updates, alone and behind `lastcall run`; needs the same: [ROLLOUTS=3]
	tests/containers/run compare.mjs

.PHONY: soak mutants
soak: ## Simulate many shutdowns, or replay one and trace it: [SEEDS=100000] [SEED=7]
	SEEDS=$(or $(SEEDS),100000) SEED=$(SEED) cargo test --no-default-features --features trace --test simulation -- --nocapture every_seed

# Each round tries only what the rounds before it have missed. Status 2 says that a mutant was
# missed, and 3 that one made the tests hang, which counts as caught. The skipped tests start an
# example, which Cargo does not build for a single test target.
MUTANTS = cargo mutants --no-shuffle --timeout 60 $(ARGS)
KEEP_GOING = || [ $$? = 2 -o $$? = 3 ] && cat target/mutants.out/timeout.txt >> target/mutants.out/caught.txt
mutants: ## Break the shutdown and the state machine, and list what no test notices; needs cargo-mutants and openssl: [ARGS=--in-place]
	$(MUTANTS) --no-default-features -C --test=simulation -- -- every_seed $(KEEP_GOING)
	$(MUTANTS) --iterate --no-default-features -C --lib -- -- proto:: $(KEEP_GOING)
	$(MUTANTS) --iterate --features full -C --test=main -- -- http:: shutdown:: lifecycle::reporting \
		--skip reporting::a_collector $(KEEP_GOING)
	$(MUTANTS) --iterate --features tls -C --test=main -C --test=children -- -- --include-ignored \
		ext::tls::handshakes a_child_that_outlasts ext::trace bin::scarcity $(KEEP_GOING)

# Through the environment and unexpanded, so that quotes and `$PORT` arrive as they were typed.
drill: export DRILL_SERVER = $(value SERVER)
drill: export DRILL_TARGET = $(or $(value TARGET),/)
drill: ## Count requests lost at shutdown: [SERVER="node server.mjs"] [TARGET=/] [SHUTDOWNS=20] [ARGS=--json]
	$(if $(value SERVER),,cargo build --release --bin lastcall && \
		cargo build --release $(TOOLS) -p twin --no-default-features --features axum,lossless \
		--bin twin-hyper-lossless --bin twin-hyper --bin twin-axum)
	@exec cargo run --release $(TOOLS) -p drill -- --target "$$DRILL_TARGET" $(SHUTDOWNS:%=--shutdowns=%) \
		$(PATIENCE_MS:%=--patience-ms=%) $(ARGS) -- "$$DRILL_SERVER"

.PHONY: demo demo-svg timeline
demo: ## Shut a real server down under three clients, draw what happened, and write a page that plays it: [HTML=target/demo.html]
	@cargo build --quiet --bin lastcall
	@exec cargo run --quiet -p timeline -- --demo "$(or $(CARGO_TARGET_DIR),target)/debug/lastcall" \
		--html "$(or $(HTML),$(or $(CARGO_TARGET_DIR),target)/demo.html)" $(if $(SVG),--svg "$(SVG)") $(ARGS)

demo-svg: ## Run the demo, and redraw the README's picture from it
	@$(MAKE) --no-print-directory demo SVG=docs/demo.svg

timeline: ## Draw a trace, or write a page that plays it: TRACE=trace.jsonl [HTML=run.html] [SVG=trace.svg] [ARGS="--from 0 --to 500"]
	@exec cargo run --quiet -p timeline -- $(if $(TRACE),"$(TRACE)") $(if $(HTML),--html "$(HTML)") \
		$(if $(SVG),--svg "$(SVG)") $(ARGS)

.PHONY: static check-macos
static: ## Build target/static/lastcall, with TLS, which needs no other file to run; Linux only
	RUSTFLAGS="-C target-feature=+crt-static" cargo build --profile static --bin lastcall --features tls

# Without `tls`, whose C code needs Apple's headers.
check-macos: ## Type-check for macOS; needs `rustup target add aarch64-apple-darwin`
	cargo check --target aarch64-apple-darwin --lib --bins --examples --features full,json,query,websocket

.PHONY: cross test-cross
CPUS = aarch64 armv7
cross: $(CPUS:%=cross-%) ## Build for 64-bit and 32-bit ARM: [CPUS=armv7] [FEATURES=tls,websocket]
test-cross: $(CPUS:%=test-cross-%) ## Run the tests that touch the system for both, under qemu-user: [CPUS=armv7] [ARGS=shutdown::]

# What Rust, Debian, qemu and an ELF header call each processor.
%-aarch64: RUST_NAME = aarch64-unknown-linux-gnu
%-aarch64: GNU_NAME = aarch64-linux-gnu
%-aarch64: DEBIAN_NAME = arm64
%-aarch64: QEMU = qemu-aarch64
%-aarch64: ELF_NAME = EM_AARCH64
%-armv7: RUST_NAME = armv7-unknown-linux-gnueabihf
%-armv7: GNU_NAME = arm-linux-gnueabihf
%-armv7: DEBIAN_NAME = armhf
%-armv7: QEMU = qemu-arm
%-armv7: ELF_NAME = EM_ARM

FOR_ARM = --target $(RUST_NAME) --config 'target.$(RUST_NAME).linker="$(GNU_NAME)-gcc"'
MISSING = { echo "$(1) is missing: $(2)" >&2; exit 1; }

cross-tools-%:
	$(if $(RUST_NAME),,$(error CPUS takes aarch64 and armv7, not $*))
	@test -d "$$($(or $(RUSTC),rustc) --print target-libdir --target $(RUST_NAME))" || \
		$(call MISSING,Rust's library for $*,rustup target add $(RUST_NAME))
	@echo '#include <stdio.h>' | $(GNU_NAME)-gcc -E - >/dev/null 2>&1 || \
		$(call MISSING,The C compiler for $*,apt install gcc-$(GNU_NAME) libc6-dev-$(DEBIAN_NAME)-cross)

cross-%: cross-tools-%
	cargo build --release $(FOR_ARM) --features "$(FEATURES)"

# tests/qemu/exec.c explains the library. With it preloaded, `env` can start an ARM program.
EXEC = $(abspath $(or $(CARGO_TARGET_DIR),target))/$(RUST_NAME)/exec
BUILD_EXEC = -shared -fPIC -Wall tests/qemu/exec.c -DMACHINE=$(ELF_NAME) -DSYSROOT='"/usr/$(GNU_NAME)"' \
	-DQEMU="\"$$(command -v $(QEMU))\"" -DFOR_HOST='"$(EXEC)/host.so"' -DFOR_ARM='"$(EXEC)/arm.so"'
test-cross-%: PORTABLE += $(SLOW_WHEN_EMULATED)
test-cross-%: export RUSTFLAGS = --cfg lastcall_qemu
test-cross-%: export TARGET_CC = $(GNU_NAME)-gcc
test-cross-%: cross-tools-%
	@command -v $(QEMU) >/dev/null || $(call MISSING,$(QEMU),apt install qemu-user)
	@mkdir -p $(EXEC) && cc $(BUILD_EXEC) -o $(EXEC)/host.so && $(TARGET_CC) $(BUILD_EXEC) -o $(EXEC)/arm.so
	cargo build --examples --all-features $(FOR_ARM)
	SEEDS=$(or $(SEEDS),100) PROPTEST_CASES=32 cargo test --tests --no-fail-fast --all-features $(FOR_ARM) \
		--config 'target.$(RUST_NAME).runner=["env", "LD_PRELOAD=$(EXEC)/host.so", "env"]' $(ARGS_OR_SYSTEM_TESTS)

.PHONY: lesson lessons
lesson: ## List the lessons, or run one: [N=1] [HTML=run.html]
	@exec cargo run --quiet -p lessons -- "$(N)"

lessons: ## Run every lesson
	@exec cargo run --quiet -p lessons -- all

-include examples/deploy/packages/dist.mk

# The packaged crate has neither.
-include examples/tools/lab/lab.mk examples/lessons/exercises.mk

.PHONY: tasks
tasks: ## Run the tasks API, on private PostgreSQL and Redis unless DATABASE_URL and REDIS_URL are set
	@exec cargo run --quiet $(TOOLS) -p tasks-dev -- cargo run $(TOOLS) -p tasks

bench: ## Measure lastcall against hyper, axum, Node, nginx and others: [ARGS=--quick] [ARGS="--only memory --rounds 1"]
	@exec cargo run --release $(TOOLS) -p bench -- $(ARGS)

# The one program that is in neither workspace.
LAB_STARTER = examples/lab/starter-rust/src/main.rs
lint: ## Check formatting, lints and docs, with warnings denied
	cargo fmt --all --check
	cargo fmt --all --check --manifest-path examples/tools/Cargo.toml
	rustfmt --check --edition 2024 $(LAB_STARTER)
	cargo clippy --workspace --all-targets --all-features -- -D warnings
	cargo clippy --all-targets --all-features -- -D warnings --cfg lastcall_posix
	clippy-driver --edition 2024 --emit metadata --out-dir target/tmp -D warnings $(LAB_STARTER)
	cargo clippy $(TOOLS) --workspace --all-targets --all-features -- -D warnings
	cargo clippy --no-default-features -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --no-deps --all-features

doc: ## Build and open the API documentation
	cargo doc --no-deps --all-features --open
