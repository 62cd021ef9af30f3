CALL_TABLES := $(sort $(wildcard shim/calls/*.calls))
GENERATED := $(BUILD)/generated
SHIM_OBJ := $(BUILD)/shim-obj
SHIM_SOURCES := $(wildcard shim/*/*.c common/cpython*.c) common/libraries.c common/status.c \
	common/python_files.c common/shell_word.c common/collectives.c \
	common/collective_progress.c
SHIM_OBJECTS := $(SHIM_SOURCES:%.c=$(SHIM_OBJ)/%.o) $(SHIM_OBJ)/wrappers.o $(SHIM_OBJ)/entries.o \
	$(SHIM_OBJ)/shim/base/switch_stack.o
PROJECT_CPPFLAGS += -I$(GENERATED)

# Initial-exec TLS needs no call to reach, and a preload is always there in time for it.
# A fortified call may abort the job, and musl has none of them.
SHIM_COMPILE = $(COMPILE) -fPIC -fvisibility=hidden -ftls-model=initial-exec \
	-fasynchronous-unwind-tables -U_FORTIFY_SOURCE
# The last two are parts of libc from glibc 2.34 on.
SHIM_LIBS := -Wl,--as-needed -ldl -lpthread

$(GENERATED)/call_rows.def: TABLE_OUTPUT := rows
$(GENERATED)/wrappers.c: TABLE_OUTPUT := wrappers
$(GENERATED)/entries.S: TABLE_OUTPUT := entries
$(GENERATED)/exports.map: TABLE_OUTPUT := exports
$(GENERATED)/declarations.txt: TABLE_OUTPUT := declarations
$(GENERATED)/calls.md: TABLE_OUTPUT := docs
TABLE_FILES := $(addprefix $(GENERATED)/,call_rows.def wrappers.c entries.S exports.map \
	declarations.txt calls.md)
TEST_PROGRAMS += $(TABLE_FILES)

$(TABLE_FILES): shim/calls/generate.awk $(CALL_TABLES)
	@mkdir -p $(@D)
	awk -v output=$(TABLE_OUTPUT) -f $^ >$@

$(SHIM_OBJECTS) $(BUILD)/obj/analyzer/knowledge/calls.o: | $(GENERATED)/call_rows.def

$(SHIM_OBJ)/%.o: %.c
	@mkdir -p $(@D)
	$(SHIM_COMPILE) -c -o $@ $<

$(SHIM_OBJ)/%.o: %.S
	@mkdir -p $(@D)
	$(SHIM_COMPILE) -c -o $@ $<

# Binding a function at its first call takes kilobytes of the stack that this code is there to spare.
$(SHIM_OBJ)/shim/base/stack.o: SHIM_COMPILE += -fno-plt

# Tracking variables through some 300 inlined wrappers would triple the build's time.
$(SHIM_OBJ)/wrappers.o: $(GENERATED)/wrappers.c
	@mkdir -p $(@D)
	$(SHIM_COMPILE) -g1 -ffunction-sections -c -o $@ $<

$(SHIM_OBJ)/entries.o: $(GENERATED)/entries.S
	@mkdir -p $(@D)
	$(SHIM_COMPILE) -c -o $@ $<

# Sorting puts each wrapper beside its entries. Fewer segments make every process start sooner, and so
# does leaving out the compiler's start files, whose code would be on two more pages.
SHIM_LAYOUT := -Wl,--sort-section=name,-z,noseparate-code $(if $(SANITIZE),,-nostartfiles)

$(SHIM): $(SHIM_OBJECTS) $(GENERATED)/exports.map
	$(LINK) -shared -o $@ $(SHIM_OBJECTS) $(SHIM_LAYOUT) \
		-Wl,-soname,libcudnnwatch.so,-z,nodelete,-z,noexecstack \
		-Wl,--version-script=$(GENERATED)/exports.map $(if $(SANITIZE),,-Wl,-z,defs) $(SHIM_LIBS)

.PHONY: docs
docs: $(GENERATED)/calls.md
	cp $< docs/calls.md
