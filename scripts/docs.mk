# The pages that `make docs` writes from the program's own tables and --help.

.PHONY: docs-of-analyzer
docs: docs-of-analyzer
docs-of-analyzer: $(ANALYZER)
	python3 -B scripts/catalogue.py >docs/findings.md
	python3 -B scripts/errors_page.py >docs/errors.md
	python3 -B scripts/commands_page.py $(ANALYZER) markdown >docs/commands.md
	python3 -B scripts/commands_page.py $(ANALYZER) man >packaging/cudnnwatch.1
