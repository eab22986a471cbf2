#include "tools/watch/library.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"

#define LIBRARY "liblonghaul-preload.so"

bool lh_library_find(char path[PATH_MAX], struct lh_error *err)
{
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return lh_fail(err, "mount /proc", "cannot find the program's own file: %s", strerror(errno));
    const char *folder = dirname(program);
    static const char *const places[] = {".", "../lib/longhaul"};
    for (size_t i = 0; i < LH_COUNT_OF(places); i++) {
        char candidate[2 * PATH_MAX];
        snprintf(candidate, sizeof candidate, "%s/%s/" LIBRARY, folder, places[i]);
        if (realpath(candidate, path))
            return true;
    }
    return lh_fail(err, "install longhaul whole, or copy the library from the build folder to beside the program",
                   "cannot find " LIBRARY " in %s or in %s/%s", folder, folder, places[1]);
}
