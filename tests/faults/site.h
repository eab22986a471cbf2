/*
 * longhaul_failing is the program with its calls to the allocator and to verbs wrapped. In each run one call fails: the
 * first whose site is not yet in the file that LH_FAILED_SITES names. It adds the site, so that runs repeated until
 * the file stops growing have failed every site once. With LH_ONLY_VERBS set, no allocation fails.
 */
#pragma once

#include <stdbool.h>

/* Whether the call that the caller stands in for is the one to fail. If so, errno is ENOMEM. */
bool site_fails(const char *call);

/* What ld's --wrap=NAME expects: __wrap_NAME, which gives `failure` or calls __real_NAME. */
#define WRAP(type, name, failure, parameters, arguments)                                                               \
    type real_##name parameters __asm__("__real_" #name);                                                              \
    type wrap_##name parameters __asm__("__wrap_" #name);                                                              \
    type wrap_##name parameters                                                                                        \
    {                                                                                                                  \
        return site_fails(#name) ? (failure) : real_##name arguments;                                                  \
    }
