/* Finds the preloaded library: beside the program in a build folder, or under the prefix that it was installed to. */
#pragma once

#include <limits.h>

#include "core/base/error.h"

bool lh_library_find(char path[PATH_MAX], struct lh_error *err);
