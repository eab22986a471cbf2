/* Checks the files that a call is to write before it does any work, so that neither the work nor a file is lost. */
#pragma once

#include "tools/cli/command.h"
#include "tools/cli/file_kind.h"

/*
 * Refuses an output that is an input or may have been meant as one, is another output, or is a file of another kind.
 * `main_kind` is what --output writes.
 */
bool lh_named_files_check_usage(struct lh_call *call, enum lh_file_kind main_kind, struct lh_error *err);

/* Refuses an output that cannot be written. */
bool lh_named_files_check_access(struct lh_call *call, struct lh_error *err);

/* False if writing a file of this kind to `path` would destroy one of another kind. */
bool lh_check_replaceable(const char *path, enum lh_file_kind kind, struct lh_error *err);
