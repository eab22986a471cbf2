/* Results that were saved with --save or --json. */
#pragma once

#include "tools/cli/command.h"

struct lh_saved {
    const char *path;
    json_t *document;
    const struct lh_command *command; /* that made it; it has a view */
};

/* "-" is standard input. The caller releases `document`. After a failure there is nothing to release. */
bool lh_saved_read(struct lh_saved *saved, const char *path, struct lh_error *err);
