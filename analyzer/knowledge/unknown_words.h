/* What can still be told of an error that no phrase knows. */
#pragma once

#include "analyzer/knowledge/symptoms.h"

/*
 * The symptom whose usual causes are the best guess at its own; SYMPTOM_HARMLESS if it is no error
 * of the GPU's side. `raised_in` is the innermost file of its traceback, or NULL.
 */
enum symptom unknown_error_reads_like(const char *message, const char *raised_in);
