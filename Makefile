# docs/development.md describes these targets.

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/atoll
export CARGO_TARGET_DIR ?= $(CACHE)/target
export PATH := $(PATH):$(HOME)/.cargo/bin
TOOLS := PATH="$(CACHE)/tools/bin:$$PATH"
INSTALL := $(TOOLS) ops/install-tools "$(CACHE)/tools"
TEST := $(TOOLS) cargo test --locked --no-fail-fast --workspace --exclude atoll-load --exclude atoll-seed
MODULES := $(patsubst %/package.json,%/node_modules/.installed,$(wildcard tests/*/package.json))
# Vectors need their folder, and one test listens on port 443.
SKIP := $(if $(ATOLL_TEST_VECTORS),,--skip vectors) $(if $(filter 0,$(shell id -u)),,--skip resolves_over_https)

# The newest PostgreSQL. Root runs it as another user, who cannot enter root's home. Tests take the newest on PATH.
NEWEST := $(if $(filter 0,$(shell id -u)),/var/cache/atoll,$(CACHE)/tools)/postgresql
ON_NEWEST := export PATH="$(NEWEST)/bin:$$PATH" && $(TEST)
BY_VERSION := postgres:: server::database server::functions server::statements backups:: upgrades:: repos::writes \
	repos::faults reads::exports accounts::scale faults::snapshot

# For `make bench`: another binary to measure, and the reference PDS's folder. Empty leaves that server out.
BUILT := $(CARGO_TARGET_DIR)/release/atoll
ATOLL ?= $(BUILT)
REFERENCE ?= $(CACHE)/reference

# The fault and fairness tests under load. They are built for release too, or their clients would take most of the machine.
WRITE_RATE ?= 3000
LOADED := ATOLL_TEST_WRITE_RATE=$(WRITE_RATE) $(TOOLS) cargo test --locked --release --test it -- --nocapture --test-threads 1
ON_RELEASE := faults::no_fault_breaks_a_promise_with_redis faults::snapshot::requests_stay_level fairness::

# For `make fuzz`.
FUZZ_SECONDS ?= 180
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard fuzz/targets/*.rs)))
FUZZ := --dev --sanitizer none --target-dir "$(CARGO_TARGET_DIR)/fuzz"

.PHONY: run test test-services test-release test-all test-newest-postgres soak lint fuzz docs bench bench-large node
.NOTPARALLEL:

run:
	@$(INSTALL) rust postgres
	cargo run --locked --release -- dev $(ARGS)

test:
	@$(INSTALL) rust postgres
	$(TEST) -- $(ARGS)

test-services: $(MODULES) $(REFERENCE)/start.mjs
	@$(INSTALL) rust postgres node python redis chromium nghttp2 caddy pebble promtool systemd seaweedfs
	@$(INSTALL) plpgsql-check age pgbackrest pgbouncer
	$(if $(findstring https,$(SKIP)),@echo "Not run: the test of handles over HTTPS needs root for port 443.")
	ATOLL_TEST_REFERENCE="$(REFERENCE)" $(TEST) -- --ignored $(SKIP) $(ON_RELEASE:%=--skip %) $(ARGS)
	ATOLL_IO_DRIVER=epoll $(TEST) --test it -- $(or $(ARGS),server:: firehose::)

test-release:
	@$(INSTALL) rust postgres redis
	$(LOADED) --ignored $(ON_RELEASE)

test-all: test test-services test-release
	@$(INSTALL) newest-postgres=$(NEWEST)
	$(ON_NEWEST) --test it -- $(or $(ARGS),$(BY_VERSION))
	$(MAKE) fuzz FUZZ_SECONDS=5 ARGS=-seed=1

test-newest-postgres:
	@$(INSTALL) rust postgres newest-postgres=$(NEWEST)
	$(ON_NEWEST) -- $(ARGS)

soak:
	@$(INSTALL) rust postgres redis
	ATOLL_TEST_SECONDS=$${ATOLL_TEST_SECONDS:-600} $(LOADED) --ignored faults::no_fault

lint:
	@$(INSTALL) rust c++ python shellcheck cargo-deny
	ops/check-layers
	cargo fmt --all --check
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	$(TOOLS) cargo deny --locked --workspace check bans licenses sources
	cargo check --locked --workspace --all-targets
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --manifest-path fuzz/Cargo.toml -- -D warnings
	grep -rlE --exclude-dir=node_modules '^#!.*[/ ](ba)?sh$$' .ci ops | xargs shellcheck

fuzz:
	@$(INSTALL) rust c++ cargo-fuzz postgres
	$(TOOLS) cargo fuzz build $(FUZZ)
	printf '%s\n' $(FUZZ_TARGETS) | $(TOOLS) xargs -P "$$(nproc)" -I {} \
		cargo fuzz run $(FUZZ) {} -- -max_total_time=$(FUZZ_SECONDS) -timeout=60 -verbosity=0 -print_final_stats=1 $(ARGS)

docs:
	@$(INSTALL) rust postgres
	ATOLL_TEST_UPDATE_DOCS=1 $(TEST) --test it -- manual::

bench: $(if $(REFERENCE),$(REFERENCE)/start.mjs)
	@$(INSTALL) rust postgres redis seaweedfs $(if $(REFERENCE),caddy)
	$(if $(filter $(BUILT),$(ATOLL)),cargo build --locked --release)
	cargo build --locked --release --package atoll-load
	$(TOOLS) "$(CARGO_TARGET_DIR)/release/atoll-load" --cache "$(CACHE)/bench" \
		$(if $(ATOLL),--atoll "$(ATOLL)") $(if $(REFERENCE),--reference "$(REFERENCE)") $(ARGS)

bench-large:
	@$(INSTALL) rust postgres
	cargo build --locked --release --package atoll --package atoll-seed
	cargo build --locked --release --package atoll-load
	$(TOOLS) "$(CARGO_TARGET_DIR)/release/atoll-load" --cache "$(CACHE)/bench" --atoll "$(ATOLL)" \
		--large "$(CARGO_TARGET_DIR)/release/atoll-seed" $(ARGS)

node:
	@$(INSTALL) rust node

tests/%/node_modules/.installed: tests/%/package.json | node
	cd tests/$* && $(TOOLS) npm install --ignore-scripts --no-audit --no-fund
	touch $@

# SQLite is the one module that has to be compiled, against the headers that came with Node.
$(REFERENCE)/start.mjs: benches/load/reference/package.json benches/load/reference/start.mjs | node
	mkdir -p "$(REFERENCE)"
	cp $< "$(REFERENCE)"
	cd "$(REFERENCE)" && export $(TOOLS) && npm install --ignore-scripts --no-audit --no-fund && \
		{ node -e 'new (require("better-sqlite3"))(":memory:")' 2>/dev/null || \
		npm_config_nodedir="$$(node -p 'path.resolve(process.execPath, "../..")')" npm rebuild better-sqlite3; }
	cp benches/load/reference/start.mjs "$@"
