/* What a file holds, going by its start and not by its name. */
#pragma once

#include "core/base/error.h"

enum lh_file_kind {
    LH_FILE_NOTHING, /* no file, an empty one, a pipe or a character device: nothing that writing could destroy */
    LH_FILE_TEXT,
    LH_FILE_RESULT,
    LH_FILE_CSV,
    LH_FILE_PROMETHEUS,
    LH_FILE_HTML,
    LH_FILE_CAPTURE,
    /* longhaul writes none of the rest. */
    LH_FILE_OTHER_JSON,
    LH_FILE_TOOL_OUTPUT,
    LH_FILE_KEY,
    LH_FILE_SCRIPT,
    LH_FILE_COMPRESSED,
    LH_FILE_BINARY,
    LH_FILE_DISK,
};

/* False if the file is there and cannot be read. */
bool lh_file_kind_of(const char *path, enum lh_file_kind *kind, struct lh_error *err);

/* Whether the file is a result of this command in JSON, or one of our reports in text. */
bool lh_file_is_output_of(const char *path, const char *command);

/* As in "it is a capture". */
const char *lh_file_kind_name(enum lh_file_kind kind);
