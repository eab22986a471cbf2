/* The lab's shell scripts, which the build copies from tools/lab/scripts into the program. */
#pragma once

#include <limits.h>

#include "core/base/error.h"

/* Writes them into a new private folder, which the caller removes. After a failure there is nothing to remove. */
bool lh_lab_unpack(char folder[PATH_MAX], struct lh_error *err);

void lh_lab_remove(const char *folder);
