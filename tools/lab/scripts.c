#include "tools/lab/scripts.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

extern const char lh_lab_boot[], lh_lab_cache[], lh_lab_init[], lh_lab_link[], lh_lab_listening[], lh_lab_messages[],
    lh_lab_network[], lh_lab_outage[], lh_lab_start[], lh_lab_story[], lh_lab_wan[];

static const struct script {
    const char *name;
    const char *text;
} scripts[] = {
    {"boot", lh_lab_boot},
    {"cache.sh", lh_lab_cache},
    {"init", lh_lab_init},
    {"link", lh_lab_link},
    {"listening", lh_lab_listening},
    {"messages.sh", lh_lab_messages},
    {"network.sh", lh_lab_network},
    {"outage", lh_lab_outage},
    {"start", lh_lab_start},
    {"story", lh_lab_story},
    {"wan", lh_lab_wan},
    {0},
};

static const char remedy[] = "set TMPDIR to a folder that you can write to and that has room";

static bool write_script(const char *folder, const struct script *script, struct lh_error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, script->name);
    FILE *file = fopen(path, "wx");
    if (!file)
        return lh_fail(err, remedy, "cannot create %s: %s", path, strerror(errno));
    bool written = fputs(script->text, file) >= 0;
    if (fclose(file) != 0 || !written)
        return lh_fail(err, remedy, "cannot write %s: %s", path, strerror(errno));
    return true;
}

bool lh_lab_unpack(char folder[PATH_MAX], struct lh_error *err)
{
    const char *parent = getenv("TMPDIR");
    if (!parent || parent[0] != '/')
        parent = "/tmp";
    snprintf(folder, PATH_MAX, "%s/longhaul-lab.XXXXXX", parent);
    if (!mkdtemp(folder))
        return lh_fail(err, remedy, "cannot create a folder in %s: %s", parent, strerror(errno));
    for (const struct script *script = scripts; script->name; script++) {
        if (!write_script(folder, script, err)) {
            lh_lab_remove(folder);
            return false;
        }
    }
    return true;
}

void lh_lab_remove(const char *folder)
{
    for (const struct script *script = scripts; script->name; script++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, script->name);
        unlink(path);
    }
    rmdir(folder);
}
