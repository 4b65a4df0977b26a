# Everything that is downloaded or built goes into one cache, outside the checkout.
DROVER_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/drover
CARGO_TARGET_DIR ?= $(DROVER_CACHE)/target
export DROVER_CACHE CARGO_TARGET_DIR
export PATH := $(CARGO_TARGET_DIR)/debug:$(DROVER_CACHE)/tools/bin:$(DROVER_CACHE)/release-tools/bin:$(PATH)

# Nothing here may reach a real account.
export AWS_EC2_METADATA_DISABLED := true
export AWS_ENDPOINT_URL := http://127.0.0.1:9
export AWS_ACCESS_KEY_ID := none
export AWS_SECRET_ACCESS_KEY := none
unexport AWS_PROFILE AWS_SESSION_TOKEN

# Each scenario has API servers of its own, which take a gigabyte and mostly wait.
export RUST_TEST_THREADS ?= 6

# Always the whole workspace: one package alone has other features, and would build the AWS SDK again.
CARGO_FLAGS := --workspace --locked
QUICK_FLAGS := --locked --tests -p drover-core -p drover-controller -p drover-sim

.PHONY: demo test quick soak bench lint advisories generate picture build tools claim-target
.PHONY: dist dist-build dist-package dist-check publish release-tools

## Shows the main job on a local EKS. With FLEET=1 it patches three clusters. With STAY=1 it stays up for your own kubectl.
demo: build tools
	scripts/demo.sh $(if $(STAY),--stay)

## Runs every test, or those whose names contain ONLY.
test: build tools
	@scripts/install-debian-tools.sh $(DROVER_CACHE) promtool cloud-init
	scripts/run-tests.sh $(CARGO_FLAGS) --no-fail-fast -- $(ONLY)

## Runs the tests of the decisions, the controllers and the simulation, which need neither the AWS SDK nor the sandbox.
quick: claim-target
	cargo test $(QUICK_FLAGS) --no-fail-fast -- $(ONLY)

## Searches far longer for a broken promise than `make test` can.
soak: build tools
	DROVER_HISTORIES=10000 DROVER_TRIALS=1000 DROVER_EXPIRIES=2000 DROVER_SWEEP=all \
		cargo test $(CARGO_FLAGS) --test simulation -- --nocapture
	DROVER_FUZZ_CASES=100000 cargo test $(CARGO_FLAGS) --release --test fuzz
	DROVER_SWEEP=all cargo test $(CARGO_FLAGS) --test e2e -- --nocapture crash_sweep

## Measures the release build: all parts, or those in ONLY (latency, hostile, mappings, groups, spot, roll, fleet, large-roll, large-fleet).
bench: tools claim-target
	cargo build $(CARGO_FLAGS) --release --bin drover
	cargo bench $(CARGO_FLAGS) --bench figures --bench scale -- $(ONLY)

lint: tools claim-target
	cargo fmt --all --check
	cargo clippy $(CARGO_FLAGS) --all-targets -- --deny warnings
	cargo deny --locked check licenses bans
	helm lint --strict --quiet charts/drover --set image.repository=drover
	shellcheck .ci/run scripts/*.sh scripts/*/*.sh
	actionlint .github/workflows/*.yaml
	ruff check --no-cache --line-length 120 scripts
	ruff format --no-cache --line-length 120 --check scripts
	mypy --strict --cache-dir $(DROVER_CACHE)/mypy scripts

## Checks the dependencies against RustSec's database, which it fetches.
advisories: tools
	cargo deny --locked check advisories

## Writes a release for this machine's platform into dist/. It needs REGISTRY and REPOSITORY_URL.
dist:
	@scripts/dist/check-parameters.sh
	rm -rf dist
	$(MAKE) dist-build
	$(MAKE) dist-package

dist-build: claim-target
	scripts/dist/build.sh

dist-package: release-tools
	scripts/dist/package.sh

## Runs the tutorial, the chart and the image from dist/ alone.
dist-check: release-tools
	scripts/dist/check.sh

publish: release-tools
	scripts/dist/publish.sh

## Draws the README's picture from a run of the demo.
picture: build release-tools
	scripts/picture.sh

## Rewrites the files that are made from the API types.
generate: claim-target
	DROVER_GENERATE=1 cargo test $(CARGO_FLAGS) --test generated

build: claim-target
	cargo build $(CARGO_FLAGS) --bins

tools:
	@scripts/install-tools.sh $(DROVER_CACHE)

release-tools: tools
	@scripts/dist/install-tools.sh $(DROVER_CACHE)

# Cargo goes by modification times, so what another checkout built could pass for fresh.
claim-target:
	@[ "$$(cat "$(CARGO_TARGET_DIR)/checkout" 2>/dev/null)" = "$(CURDIR)" ] || { \
		cargo clean --quiet --workspace && cargo clean --quiet --workspace --release && \
		mkdir -p "$(CARGO_TARGET_DIR)" && echo "$(CURDIR)" >"$(CARGO_TARGET_DIR)/checkout"; }
