# `make lint`. clang-tidy is slow, so each file is a target of its own, for -j.

LINT_FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
# With its default budget for each function, the static analyzer takes several times as long.
TIDY_FLAGS = $(PROJECT_CPPFLAGS) -std=gnu11 -isystem $(CACHE)/nvidia/current/include \
	-Xclang -analyzer-config -Xclang max-nodes=30000
LINTERS := lint-format lint-shell lint-python lint-types lint-layers lint-catalogue \
	lint-warnings lint-tidy

.PHONY: lint $(LINTERS)

lint: test-deps
	@$(DEPS) lint
	@scripts/tools.sh ruff mypy
	+@$(SUBMAKE) --keep-going $(LINTERS)

lint-format:
	@clang-format --dry-run --Werror $(call LINT_FILES,'*.c' '*.h')

lint-shell:
	@shellcheck $(call LINT_FILES,'*.sh' '*.bash' .ci/run tests/gpu/run)

lint-python:
	@$(TOOLS)/ruff check --quiet; checked=$$?; $(TOOLS)/ruff format --check --quiet && exit $$checked

lint-types:
	@$(TOOLS)/mypy --strict --ignore-missing-imports --scripts-are-modules --no-error-summary \
		$(call LINT_FILES,'*.py' ':!tests')

lint-layers: $(ANALYZER_OBJECTS)
	@$(TOOLS)/python -B scripts/lint_layers.py $(BUILD)/obj

lint-catalogue:
	@$(TOOLS)/python -B scripts/lint_catalogue.py

# Under WERROR=1 the usual build is this check; otherwise its objects may hide old warnings.
lint-warnings: $(BUILD)/generated/call_rows.def
	@$(MAKE) -s test-programs $(if $(WERROR),,WERROR=1 BUILD=$(BUILD)/werror)

lint-tidy: $(BUILD)/generated/call_rows.def
	@$(MAKE) -s $(addprefix tidy/,$(call LINT_FILES,'*.c'))

tidy/%: $(BUILD)/generated/call_rows.def
	@output=$$(clang-tidy --quiet $* -- $(TIDY_FLAGS) 2>&1) || { echo "$$output"; exit 1; }
