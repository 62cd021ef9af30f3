/* The words in which libraries and frameworks report a failure. The rows are in phrases.def. */
#pragma once

#include "analyzer/knowledge/symptoms.h"

enum phrase_flag {
    /* The contexts that make a phrase count. A row that lists several needs one of them. */
    PHRASE_ANYWHERE = 0,
    PHRASE_GPU = 1 << 0,            /* the line names CUDA or the GPU, or GPU code raised it */
    PHRASE_FRAMEWORK = 1 << 1,      /* TensorFlow, XLA, ONNX Runtime or the like printed it */
    PHRASE_CUDA_LIBRARY = 1 << 2,   /* the line names the file or a symbol of a CUDA library */
    PHRASE_DRIVER_LIBRARY = 1 << 3, /* or of the driver's */
    PHRASE_SHIM = 1 << 4,           /* or the shim's file */
    PHRASE_WHOLE_LINE = 1 << 5,     /* the line holds nothing else, as nvidia-smi prints it */
    PHRASE_LINE_END = 1 << 6,       /* it ends the line, as where a C program prints it */
    PHRASE_GPU_PACKAGE = 1 << 7,    /* the line names a Python extension that has kernels */
    PHRASE_EXCEPTION = 1 << 8,      /* it is in an exception's message */
    PHRASE_CONTEXTS = (1 << 9) - 1,

    PHRASE_NOTICE = 1 << 9,       /* the job goes on after it, whatever the line's severity says */
    PHRASE_LAST_RESORT = 1 << 10, /* says only that something failed; a better line outranks it */
};

struct phrase {
    const char *words;
    const char *status;   /* the status that the words stand for, or NULL */
    enum symptom symptom; /* if they stand for none */
    unsigned flags;
};

extern const struct phrase phrases[];
extern const size_t phrase_count;

/* Without any final *. */
size_t phrase_length(const struct phrase *phrase);
/* Whether its last word may go on, as "sm_" does in "sm_80". */
bool phrase_is_open_ended(const struct phrase *phrase);

enum symptom phrase_symptom(const struct phrase *phrase);
