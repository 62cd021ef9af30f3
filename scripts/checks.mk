# The targets that a person types. Each installs what it lacks and then starts a second make, so
# that nothing is compiled before its headers are there.

TOOLS := $(CACHE)/tools/bin
DEPS = CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' CFLAGS='$(CFLAGS)' scripts/deps.sh
SUBMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
# Many tests wait for a job, so there are more workers than cores. A file's tests share their jobs.
TEST_WORKERS ?= $(shell n=$$(nproc); echo $$((n < 4 ? 2 * n : 8)))
PYTEST = $(TOOLS)/pytest -n $(TEST_WORKERS) --dist loadfile $(PYTEST_FLAGS)
SEPARATE_SUITES := tests/frameworks tests/gpu tests/rehearsal tests/install tests/bench tests/fuzz tests/aarch64
MAIN_SUITE := $(addprefix --ignore=,$(SEPARATE_SUITES)) tests

.PHONY: deps test-deps browser demo check-build check check-unit check-frameworks bench

deps:
	@$(DEPS) build

test-deps:
	@$(DEPS) build python check
	@scripts/tools.sh pytest pytest-xdist
	@scripts/nvidia.sh

# Ubuntu has Chromium only as a snap, which a container cannot install.
browser:
	@$(DEPS) browser || echo "Going on without Chromium, so the tests of the HTML page are skipped."

# A plain `make` installs nothing, but says what is missing before a compiler error does.
all: $(BUILD)/deps-found
$(ANALYZER_OBJECTS): | $(BUILD)/deps-found
$(BUILD)/deps-found:
	@$(DEPS) --check build
	@mkdir -p $(@D) && touch $@

demo:
	@$(DEPS) build
	@echo "Building in $(BUILD)"
	+@$(SUBMAKE) -s all
	+@$(SUBMAKE) -s demo-run

check-build: test-deps
	@echo "Building in $(BUILD)"
	+@$(SUBMAKE) -s test-programs

check: check-build browser
	+@$(SUBMAKE) -s check-unit
	$(PYTEST) $(MAIN_SUITE)

check-unit: $(UNIT_TESTS)
	@failed=; for test in $^; do $$test || failed="$$failed $$test"; done; \
	[ -z "$$failed" ] || { echo "Failed:$$failed"; exit 1; }

check-frameworks: test-deps
	@$(DEPS) frameworks
	@scripts/frameworks.sh
	@tests/attach/pythons.sh
	+@$(SUBMAKE) -s test-programs sim-frameworks
	$(PYTEST) tests/frameworks

# One at a time, so that they do not disturb each other's timings.
bench: test-deps
	@$(DEPS) bench
	+@$(SUBMAKE) -s test-programs
	@missed=; for name in $(BENCHMARKS); do \
		echo "== $$name"; $(MAKE) --no-print-directory -s -j1 $$name || missed="$$missed $$name"; \
	done; \
	[ -z "$$missed" ] || { echo "Missed a target, or could not run:$$missed"; exit 1; }
