/*
 * Finds the functions that this library stands in for. dlsym() cannot: we stand in for that too, and RTLD_NEXT misses a
 * libibverbs that was opened with RTLD_LOCAL.
 */
#pragma once

typedef void lh_function(void);

/* The default version of `name` in the first object that was loaded after this library and defines it; or NULL. */
lh_function *lh_lookup(const char *name);

/* The same for a function of the C library. It calls nothing, so it works before any library is initialised. */
lh_function *lh_lookup_in_libc(const char *name);

/* With the type of the function that is named. */
#define LH_LOOKUP(name) ((__typeof__(name) *)lh_lookup(#name))
