/*
 * A line is "[09:37:29.153][THREAD][CUDA][E] MESSAGE". Most refusals end in the message "Returning
 * 2 (CUDA_ERROR_OUT_OF_MEMORY) from cuStreamCreate", and their reasons come before that. Healthy
 * jobs fill the log too, so only what was written as the call failed can explain the failure.
 */
#include "analyzer/readers/trace/driver_log.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "analyzer/base/text.h"

static const char STICKY_ERROR[] = "Sticky error detected";
static const double RECENT_SECONDS = 0.02;
/* The lines have the local time of day, and all time zones are a multiple of this apart. */
static const double ZONE_STEP_SECONDS = 15 * 60;

static const char *message_of(const char *line)
{
    const char *prefix_end = line[0] == '[' ? strstr(line, "] ") : NULL;
    return prefix_end ? prefix_end + strlen("] ") : line;
}

/* A line with no time may be recent. */
static bool is_recent(const char *line, double failure_time)
{
    struct tm clock = {0};
    const char *fraction = strptime(line, "[%T", &clock);
    if (!fraction || failure_time < 0)
        return true;
    double written = clock.tm_min * 60 + clock.tm_sec + strtod(fraction, NULL);
    return fabs(remainder(failure_time - written, ZONE_STEP_SECONDS)) <= RECENT_SECONDS;
}

/* NULL for a message that is only a reason. */
static const char *refused_call(const char *message)
{
    return text_starts_with(message, "Returning ") ? strrchr(message, ' ') + 1 : NULL;
}

static bool is_recorded(const struct failure *failure, const char *call)
{
    LIST_EACH (inner, &failure->inner)
        if (text_equals(inner->call, call))
            return true;
    return text_equals(failure->call, call);
}

void driver_log_read(struct arena *arena, struct failure *failure, const char *log)
{
    text_list reasons = {0};
    size_t of_earlier_calls = 0;
    char *rest = log ? arena_printf(arena, "%s", log) : NULL;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *message = message_of(line), *call = refused_call(message);
        if (!*message)
            continue;
        *LIST_PUSH(arena, &failure->driver_log) = line;
        /* A reason is given with its call, which may only have been clearing up. */
        bool is_news = call ? !is_recorded(failure, call) || reasons.count > of_earlier_calls
                            : strcmp(message, STICKY_ERROR) != 0;
        if (is_news && is_recent(line, failure->first_time))
            *LIST_PUSH(arena, &reasons) = message;
        /* That is how the runtime learns that a thread has no context yet. */
        if (text_starts_with(call, "cuCtxGetDevice"))
            reasons.count = of_earlier_calls;
        if (call)
            of_earlier_calls = reasons.count;
    }
    struct text_builder joined = {0};
    LIST_EACH (reason, &reasons)
        text_add(arena, &joined, "; ", "%s", *reason);
    failure->driver_reason = joined.text;
}
