.PHONY: dist
dist: ## Build the packages of docs/install.md in target/dist, on Debian for x86-64; installs the tools for that: [QUICK=1]
	@examples/deploy/packages/build

static-%: cross-tools-%
	RUSTFLAGS="-C target-feature=+crt-static" cargo build --profile static --bin lastcall --features tls $(FOR_ARM)
