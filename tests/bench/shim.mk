BENCHMARKS += bench-shim-calls bench-shim-jobs bench-shim-steps
IDLE_LIBRARIES := $(addprefix $(BUILD)/bench/idle/,libcudnn.so.9 libcudart.so.13)
IDLE_NCCL := $(BUILD)/bench/idle-nccl/libnccl.so.2

.PHONY: bench-shim-calls bench-shim-jobs bench-shim-steps

bench-shim-calls: $(SHIM) $(addprefix $(BUILD)/bench/loops-,real.so idle.so sim.so)
	@tests/attach/pythons.sh
	PYTHONPATH=tests python3 tests/bench/shim_calls.py

bench-shim-jobs: $(SHIM) sim-frameworks
	PYTHONPATH=tests python3 tests/bench/shim_jobs.py

bench-shim-steps: $(SHIM) sim-frameworks
	PYTHONPATH=tests python3 tests/bench/shim_steps.py

$(IDLE_LIBRARIES): tests/bench/idle_library.c
	@mkdir -p $(@D)
	$(CC) -O2 -fPIC -shared -o $@ $< $(if $(findstring libcudnn,$(@F)),-DCUDNN) \
	    -Wl,-soname,$(@F),--default-symver

$(IDLE_NCCL): tests/bench/idle_library.c
	@mkdir -p $(@D)
	$(CC) -O2 -fPIC -shared -o $@ $< -DNCCL -Wl,-soname,$(@F)

$(BUILD)/bench/loops-real.so: LOOP_LIBRARIES = $(call real_flags,current)
$(BUILD)/bench/loops-sim.so: LOOP_LIBRARIES = $(SIM_LDLIBS)
$(BUILD)/bench/loops-idle.so: LOOP_LIBRARIES = $(IDLE_LIBRARIES) -Wl,-rpath,'$$ORIGIN/idle'
$(BUILD)/bench/loops-%.so: tests/bench/shim_loops.c $(IDLE_LIBRARIES) $(IDLE_NCCL) $(C10) | sim
	$(CC) $(PROJECT_CPPFLAGS) $(PROJECT_CFLAGS) -O2 -fPIC -shared -pthread -o $@ $< \
	    $(IDLE_NCCL) -Wl,-rpath,'$$ORIGIN/idle-nccl' $(LOOP_LIBRARIES) $(C10_LDLIBS)
