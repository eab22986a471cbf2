/* The error messages of perftest, NCCL and UCX, and what lies behind each. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum lh_memory { LH_MEMORY_ANY, LH_MEMORY_HOST, LH_MEMORY_GPU };

struct lh_message {
    const char *phrases[6]; /* any of them, as lh_words_match() takes them */
    const char *summary, *detail, *remedy, *line;
    bool (*confirms)(const char *line, const char *after_phrase); /* where the phrase alone is not enough */
    enum lh_memory memory;                                        /* it applies only to buffers of this kind */
    bool follows;                                                 /* other errors bring this one in their train */
};

extern const struct lh_message lh_messages[];
extern const size_t lh_message_count;
