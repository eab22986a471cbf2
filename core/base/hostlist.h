/* Lists of names as Slurm writes them: "a[01-04,09],rack[1-2]-n[1-8]". */
#pragma once

#include "core/base/option.h"

enum { LH_HOSTLIST_MAX = 65536, LH_HOSTLIST_NAME_MAX = 511 };

/*
 * Adds the names of `text` to `names`, in order. Commas, blanks and line ends stand between them, and '#' starts a
 * comment. Start `names` zeroed, and release it with lh_hostlist_free() even if this fails.
 */
bool lh_hostlist_expand(const char *text, struct lh_words *names, struct lh_error *err);

/* Moves `*text` on to its next item, which may stand for many names, and gives the length of that; 0 at the end. */
size_t lh_hostlist_next(const char **text);

/* Adds a copy of one name, as it is. */
bool lh_hostlist_add(struct lh_words *names, const char *name, struct lh_error *err);

void lh_hostlist_free(struct lh_words *names);
