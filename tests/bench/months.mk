BENCHMARKS += bench-months

.PHONY: bench-months
bench-months: $(ANALYZER)
	PYTHONPATH=tests python3 tests/bench/months.py
