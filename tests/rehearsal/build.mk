# `make rehearse-gpu-kit`: the packed kit on the simulated device, so that no slip in it wastes a GPU.

.PHONY: rehearse-gpu-kit

rehearse-gpu-kit: test-deps
	+@$(SUBMAKE) -s all sim-frameworks
	+@$(SUBMAKE) -s gpu-kit DIST=$(BUILD)/dist
	$(PYTEST) --dist load tests/rehearsal
