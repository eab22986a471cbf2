/* How library code reports a failure: what went wrong, and what the user can do next. */
#pragma once

#include <stdbool.h>

#define LH_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

struct lh_error {
    char cause[512];  /* what failed, on which value; lower case, no full stop */
    char remedy[512]; /* the next step, as an imperative; empty if there is none */
};

/* Fills `err`. `remedy` may be NULL. Either text may be built from the one that `err` holds now. */
LH_PRINTF(3, 4) void lh_error_set(struct lh_error *err, const char *remedy, const char *cause_format, ...);

/* Replaces the remedy, for one that needs formatting. */
LH_PRINTF(2, 3) void lh_error_advise(struct lh_error *err, const char *remedy_format, ...);

/* Puts "CONTEXT: " in front of the cause. */
LH_PRINTF(2, 3) void lh_error_prefix(struct lh_error *err, const char *context_format, ...);

/* `return lh_fail(err, remedy, cause_format, ...)`. A macro, so that the static analyzer sees that it is false. */
#define lh_fail(...) (lh_error_set(__VA_ARGS__), lh_false())

#define LH_OUT_OF_MEMORY_CAUSE "out of memory"
#define lh_fail_memory(err) lh_fail(err, "free some memory, or raise ulimit -v", LH_OUT_OF_MEMORY_CAUSE)

static inline bool lh_false(void)
{
    return false;
}
