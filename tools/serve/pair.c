#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/text_file.h"
#include "core/engine/keyring.h"
#include "tools/cli/console.h"
#include "tools/serve/serve.h"

/* A key is the last line: a login script at the far end may print anything before it. */
static const char *last_line(const char *text)
{
    const char *end = text + strlen(text);
    while (end > text && strchr(" \t\n", end[-1]))
        end--;
    const char *newline = memrchr(text, '\n', (size_t)(end - text));
    return newline ? newline + 1 : text;
}

static enum lh_exit run_pair(struct lh_call *call, struct lh_error *err)
{
    const char *source = call->operand_count > 0 ? call->operands[0] : "-";
    if (strcmp(source, "-") == 0 && isatty(STDIN_FILENO))
        lh_console_note("Paste the server's key, then press Enter and Ctrl-D.");
    char *text = lh_text_file_read(source, err);
    if (!text)
        return LH_EXIT_FAILED;
    char path[PATH_MAX];
    const char *key = last_line(text);
    bool paired =
        lh_key_text_is_ours(key)
            ? lh_keyring_add(key, path, err)
            : lh_fail(err, "run the command in the server's first lines; for a key of your own, use --key-file",
                      "%s holds no key that 'longhaul serve' made", lh_text_file_name(source));
    free(text);
    if (!paired)
        return LH_EXIT_FAILED;
    printf("Paired. The key is kept in %s.\n", path);
    return LH_EXIT_DONE;
}

const struct lh_command lh_command_pair = {
    .name = "pair",
    .summary = "keep a server's key, so that it admits this host",
    .operands = "[FILE]",
    .max_operands = 1,
    .operands_are_files = true,
    .description =
        "Reads the key that 'longhaul serve' made, from FILE or standard input, and keeps it under "
        "$XDG_CONFIG_HOME/longhaul or ~/.config/longhaul. From then on every command finds it by itself, "
        "whatever name or address it calls the server by. A host can be paired with any number of servers.\n\n"
        "Hosts that share a home folder need no pairing, and neither does --ssh.",
    .examples =
        (const struct lh_example[]){
            {"ssh far cat .config/longhaul/key | longhaul pair", "pair with your own server on far"},
            {"ssh far sudo cat /var/lib/longhaul/key | longhaul pair", "pair with the system service"},
            {0},
        },
    .run = run_pair,
};
