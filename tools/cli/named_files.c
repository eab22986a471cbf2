#include "tools/cli/named_files.h"

#include <string.h>
#include <unistd.h>

#include "core/base/numbers.h"
#include "core/base/output_file.h"

#define ANOTHER_NAME "give the output another name"

struct named_files {
    size_t count;
    struct {
        const struct lh_option *option;
        const char *path;
    } files[LH_OPTIONS_MAX];
};

static struct named_files named_files(struct lh_call *call)
{
    struct lh_command_option options[LH_OPTIONS_MAX];
    size_t count = lh_command_options(call->command, options);
    struct named_files named = {0};
    for (size_t i = 0; i < count; i++) {
        const struct lh_option *option = options[i].option;
        if (option->type != LH_OPTION_INPUT && option->type != LH_OPTION_OUTPUT)
            continue;
        const char *path = NULL;
        memcpy(&path, (char *)lh_call_group_settings(call, &options[i]) + option->offset, sizeof path);
        named.files[named.count].option = option;
        named.files[named.count].path = path;
        named.count += path != NULL;
    }
    return named;
}

static bool is_dash(const char *path)
{
    return strcmp(path, "-") == 0;
}

bool lh_check_replaceable(const char *path, enum lh_file_kind kind, struct lh_error *err)
{
    enum lh_file_kind old = LH_FILE_NOTHING;
    if (!is_dash(path) && !lh_names_descriptor(path) && !lh_file_kind_of(path, &old, err))
        return false;
    return old == LH_FILE_NOTHING || old == kind ||
           lh_fail(err, ANOTHER_NAME ", or remove that file first", "%s is %s, and would be overwritten with %s", path,
                   lh_file_kind_name(old), lh_file_kind_name(kind));
}

/* Any output but the forms of the result holds packets. */
static enum lh_file_kind kind_written_by(const char *option_name, enum lh_file_kind main_kind)
{
    if (strcmp(option_name, "output") == 0)
        return main_kind;
    if (strcmp(option_name, "save") == 0)
        return LH_FILE_RESULT;
    return strcmp(option_name, "html") == 0 ? LH_FILE_HTML : LH_FILE_CAPTURE;
}

/* A shell's <, > and >> name files too. */
static bool check_streams(const char *name, const char *path, struct lh_error *err)
{
    static const struct {
        const char *path, *name;
    } streams[] = {{"/dev/stdin", "input"}, {"/dev/stdout", "output"}, {"/dev/stderr", "error"}};
    for (size_t i = 0; i < LH_COUNT_OF(streams); i++)
        if (lh_same_file(path, streams[i].path) && !lh_names_descriptor(path))
            return lh_fail(err, ANOTHER_NAME, "--%s would overwrite %s, which is standard %s", name, path,
                           streams[i].name);
    return true;
}

/* The operand that comes straight after the option's value, or NULL. */
static const char *operand_after(const struct lh_call *call, const char *option_name)
{
    for (const struct lh_given *given = call->given; given < call->given + call->given_count; given++)
        for (size_t i = 0; strcmp(given->name, option_name) == 0 && i < call->operand_count; i++)
            if (call->operands[i] == given->next_word)
                return given->next_word;
    return NULL;
}

static bool have_one_suffix(const char *a, const char *b)
{
    const char *a_dot = strrchr(a, '.'), *b_dot = strrchr(b, '.');
    return a_dot && b_dot && !strchr(a_dot, '/') && strcmp(a_dot, b_dot) == 0;
}

/*
 * The shell turns "--save *.json" into a row of like files, and gives the option the first. The same words are meant
 * as they stand only if that file is what an earlier run of the command made of the others.
 */
static bool check_pattern(const struct lh_call *call, const char *name, const char *path, struct lh_error *err)
{
    const char *next = operand_after(call, name), *command = call->command->name;
    enum lh_file_kind kind, next_kind;
    struct lh_error ignored;
    if (!next || lh_names_descriptor(path) || !lh_file_kind_of(path, &kind, &ignored) || kind == LH_FILE_NOTHING ||
        access(next, F_OK) != 0)
        return true;
    bool alike = have_one_suffix(path, next) || (lh_file_kind_of(next, &next_kind, &ignored) && kind == next_kind);
    if (!alike || (lh_file_is_output_of(path, command) && !lh_file_is_output_of(next, command)))
        return true;
    lh_error_set(err, NULL, "--%s would overwrite %s, which may be the first of the inputs that follow it", name, path);
    lh_error_advise(err, "put the output's name after --%s; to replace that file, write --%s=FILE", name, name);
    return false;
}

static bool check_output(const struct lh_call *call, const struct named_files *named, size_t at, struct lh_error *err)
{
    const char *name = named->files[at].option->name;
    const char *path = named->files[at].path;
    if (is_dash(path))
        return strcmp(name, "output") == 0 ||
               lh_fail(err, "give it a file's name", "--%s: standard output is taken by the result", name);
    for (size_t i = 0; call->command->operands_are_files && i < call->operand_count; i++)
        if (lh_same_file(path, call->operands[i]))
            return lh_fail(err, ANOTHER_NAME, "--%s would overwrite the input %s", name, path);
    for (size_t i = 0; i < named->count; i++)
        if (i != at && lh_same_file(path, named->files[i].path))
            return lh_fail(err, ANOTHER_NAME, "--%s would overwrite %s, the file of --%s", name, path,
                           named->files[i].option->name);
    return check_streams(name, path, err);
}

bool lh_named_files_check_usage(struct lh_call *call, enum lh_file_kind main_kind, struct lh_error *err)
{
    struct named_files named = named_files(call);
    for (size_t i = 0; i < named.count; i++) {
        const struct lh_option *option = named.files[i].option;
        if (option->type != LH_OPTION_OUTPUT)
            continue;
        if (!check_output(call, &named, i, err))
            return false;
        if (!lh_check_replaceable(named.files[i].path, kind_written_by(option->name, main_kind), err)) {
            lh_error_prefix(err, "--%s", option->name);
            return false;
        }
        if (!check_pattern(call, option->name, named.files[i].path, err))
            return false;
    }
    return true;
}

bool lh_named_files_check_access(struct lh_call *call, struct lh_error *err)
{
    struct named_files named = named_files(call);
    for (size_t i = 0; i < named.count; i++)
        if (named.files[i].option->type == LH_OPTION_OUTPUT && !is_dash(named.files[i].path) &&
            !lh_output_file_check(named.files[i].path, err))
            return false;
    return true;
}
