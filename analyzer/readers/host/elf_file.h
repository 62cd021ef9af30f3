/* What a library file holds. A slow file system can hold these up: call them in a helper. */
#pragma once

#include "analyzer/facts/facts.h"

/* Fills in the path, the build ID and the device code. Gives NULL, or why it could not. */
const char *elf_read_device_code(struct arena *arena, const char *path, struct device_code *code);

/* The first symbol that an open file takes from another, of those that are `wanted`; or NULL. */
const char *elf_find_import(struct arena *arena, int file, bool (*wanted)(const char *name));
