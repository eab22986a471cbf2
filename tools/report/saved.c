#include "tools/report/saved.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/text_file.h"
#include "tools/cli/document.h"
#include "tools/report/value.h"

#define HOW_TO_SAVE                                                                                                    \
    "give a file that --save or --json wrote; 'longhaul analyze' reads captures, and 'explain' perftest's output"

static json_t *parse(const char *text, const char *name, struct lh_error *err)
{
    json_error_t problem;
    json_t *document = json_loads(text, 0, &problem);
    char first = text[strspn(text, " \t\n")];
    if (document)
        return document;
    if (json_error_code(&problem) == json_error_out_of_memory)
        (void)lh_fail_memory(err);
    else if (first == '\0')
        lh_error_set(err, "run the command again with --save FILE", "%s is empty", name);
    else if (first != '{')
        lh_error_set(err, HOW_TO_SAVE, "%s is not a longhaul result: it is not JSON", name);
    else if (json_error_code(&problem) == json_error_premature_end_of_input)
        lh_error_set(err, "copy it again, whole", "%s is cut short at line %d", name, problem.line);
    else if (json_error_code(&problem) == json_error_end_of_input_expected)
        lh_error_set(err, "keep one result in a file, and nothing else", "%s goes on after the result, at line %d",
                     name, problem.line);
    else
        lh_error_set(err, strstr(text, "\"schema\"") ? "mend it there, or save the result again" : HOW_TO_SAVE,
                     "%s, line %d: %s", name, problem.line, problem.text);
    return NULL;
}

static bool recognise(struct lh_saved *saved, const char *name, struct lh_error *err)
{
    const char *command = lh_value_text(saved->document, "command");
    double schema = json_number_value(lh_value_at(saved->document, "schema"));
    if (command && schema > LH_SCHEMA)
        return lh_fail(err, "upgrade longhaul", "%s has schema %g, and longhaul %s reads up to %d", name, schema,
                       LH_VERSION, LH_SCHEMA);
    if (!command || schema < 1 || !json_is_array(lh_value_at(saved->document, "findings")))
        return lh_fail(err, HOW_TO_SAVE, "%s is not a longhaul result: it lacks schema, command or findings", name);
    saved->command = lh_command_find(command);
    if (!saved->command || !saved->command->view)
        return lh_fail(err, "upgrade longhaul", "%s is from the command '%s', whose results longhaul %s does not know",
                       name, command, LH_VERSION);
    return true;
}

bool lh_saved_read(struct lh_saved *saved, const char *path, struct lh_error *err)
{
    const char *name = lh_text_file_name(path);
    char *text = lh_text_file_read(path, err);
    *saved = (struct lh_saved){.path = path, .document = text ? parse(text, name, err) : NULL};
    free(text);
    if (saved->document && recognise(saved, name, err))
        return true;
    json_decref(saved->document);
    saved->document = NULL;
    return false;
}
