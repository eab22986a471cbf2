/* lh_generate FOLDER writes the man pages and the completions there. */
#include <limits.h>
#include <stdlib.h>

#include "core/base/output_file.h"
#include "generate.h"
#include "tools/cli/console.h"

static bool open_in(struct lh_output_file *file, char path[PATH_MAX], const char *folder, const char *name,
                    struct lh_error *err)
{
    snprintf(path, PATH_MAX, "%s/%s", folder, name);
    return lh_output_file_open(file, path, err);
}

static bool generate(const char *folder, struct lh_error *err)
{
    static const struct {
        const char *name;
        void (*write)(FILE *out);
    } wholes[] = {
        {"longhaul.1", lh_generate_program_page},
        {"longhaul.bash", lh_generate_bash},
        {"_longhaul", lh_generate_zsh},
        {0},
    };
    struct lh_output_file file;
    char path[PATH_MAX];
    for (size_t i = 0; lh_command_at(i); i++) {
        char name[NAME_MAX];
        snprintf(name, sizeof name, "longhaul-%s.1", lh_command_at(i)->name);
        if (!open_in(&file, path, folder, name, err))
            return false;
        lh_generate_command_page(file.stream, lh_command_at(i));
        if (!lh_output_file_commit(&file, err))
            return false;
    }
    for (size_t i = 0; wholes[i].name; i++) {
        if (!open_in(&file, path, folder, wholes[i].name, err))
            return false;
        wholes[i].write(file.stream);
        if (!lh_output_file_commit(&file, err))
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    struct lh_error err = {0};
    if (argc == 2 ? generate(argv[1], &err) : lh_fail(&err, NULL, "usage: lh_generate FOLDER"))
        return EXIT_SUCCESS;
    lh_console_error(&err);
    return EXIT_FAILURE;
}
