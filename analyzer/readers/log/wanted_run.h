/* Which of a log's runs to read. Higher numbers count back from the last. */
#pragma once

enum {
    LOG_AS_ONE_RUN,
    LAST_RUN,
};
