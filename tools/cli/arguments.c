#include "tools/cli/arguments.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/base/suggest.h"

/* What getopt gives for an operand, and for the first long option. */
enum { OPERAND = 1, FIRST_LONG = 256 };

struct parser {
    struct lh_call *call;
    size_t count;
    struct lh_command_option options[LH_OPTIONS_MAX];
    struct option long_options[2 * LH_OPTIONS_MAX + 1];
    char letters[2 * LH_OPTIONS_MAX + 3];
};

bool lh_arguments_ask_for_help(int count, char **words)
{
    for (int i = 1; i < count && strcmp(words[i], "--") != 0; i++)
        if (strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0)
            return true;
    return false;
}

static void describe_to_getopt(struct parser *parser)
{
    /* Operands come in their place, and a missing value is told from an unknown option. */
    char *letter = stpcpy(parser->letters, "-:");
    struct option *long_option = parser->long_options;
    for (size_t i = 0; i < parser->count; i++) {
        const struct lh_option *option = parser->options[i].option;
        int has_value = lh_option_takes_value(option) ? required_argument : no_argument;
        *long_option++ = (struct option){option->name, has_value, NULL, FIRST_LONG + (int)i};
        if (option->alias)
            *long_option++ = (struct option){option->alias, has_value, NULL, FIRST_LONG + (int)i};
        if (option->letter)
            *letter++ = option->letter;
        if (option->letter && has_value)
            *letter++ = ':';
    }
}

static bool spells(const char *word, const char *name)
{
    return name && strcspn(word + 2, "=") == strlen(name) && strncmp(word + 2, name, strlen(name)) == 0;
}

/* getopt takes any unique prefix of a name; we do not, since a new option would then break a working script. */
static const struct lh_command_option *option_of(const struct parser *parser, int code, const char *word)
{
    for (size_t i = 0; i < parser->count; i++) {
        const struct lh_option *option = parser->options[i].option;
        bool by_name = code == FIRST_LONG + (int)i && (spells(word, option->name) || spells(word, option->alias));
        if (by_name || (option->letter && code == option->letter))
            return &parser->options[i];
    }
    return NULL;
}

static bool refuse_unknown(const struct parser *parser, const char *word, struct lh_error *err)
{
    const char *command = parser->call->command->name;
    const char *start = word + strspn(word, "-");
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(start, "="), start);
    struct lh_suggestion suggestion = {.typed = name};
    for (size_t i = 0; strlen(name) > 1 && i < parser->count; i++)
        lh_suggestion_offer(&suggestion, parser->options[i].option->name);

    lh_error_set(err, NULL, "%s has no option %.*s", command, (int)strcspn(word, "="), word);
    if (suggestion.best)
        lh_error_advise(err, "did you mean --%s?", suggestion.best);
    else
        lh_error_advise(err, "see 'longhaul %s --help'", command);
    return false;
}

static bool refuse_misuse(const struct lh_option *option, struct lh_error *err)
{
    bool takes_value = lh_option_takes_value(option);
    lh_error_set(err, NULL, "--%s %s value", option->name, takes_value ? "needs a" : "takes no");
    lh_error_advise(err, "write --%s%s%s", option->name, takes_value ? " " : "", lh_option_value_name(option).text);
    return false;
}

static bool set_option(struct lh_call *call, const struct lh_command_option *bound, const char *text,
                       struct lh_error *err)
{
    if (lh_option_set(bound->option, lh_call_group_settings(call, bound), text, err))
        return true;
    lh_error_prefix(err, "--%s", bound->option->name);
    return false;
}

static bool read_option(struct parser *parser, int code, const char *word, char **rest, struct lh_error *err)
{
    struct lh_call *call = parser->call;
    bool misused = code == '?' || code == ':';
    const struct lh_command_option *bound = option_of(parser, misused ? optopt : code, word);
    if (!bound)
        return refuse_unknown(parser, word, err);
    if (misused)
        return refuse_misuse(bound->option, err);
    struct lh_given *given = call->given;
    while (given < call->given + call->given_count && strcmp(given->name, bound->option->name) != 0)
        given++;
    if (given == call->given + call->given_count)
        call->given[call->given_count++] = (struct lh_given){bound->option->name, optarg ? optarg : ""};
    given->next_word = optarg == rest[-1] ? rest[0] : NULL;
    return set_option(call, bound, optarg, err);
}

static bool read_words(struct parser *parser, int count, char **words, struct lh_error *err)
{
    struct lh_call *call = parser->call;
    optind = 0; /* starts getopt afresh */
    for (;;) {
        const char *word = words[LH_MAX(optind, 1)];
        int code = getopt_long(count, words, parser->letters, parser->long_options, NULL);
        if (code == -1)
            break;
        if (code == OPERAND)
            call->operands[call->operand_count++] = optarg;
        else if (!read_option(parser, code, word, words + optind, err))
            return false;
    }
    while (optind < count)
        call->operands[call->operand_count++] = words[optind++];
    return true;
}

static bool apply_defaults(const struct parser *parser, struct lh_error *err)
{
    for (size_t i = 0; i < parser->count; i++) {
        const struct lh_option *option = parser->options[i].option;
        if (option->fallback && !lh_call_given(parser->call, option->name) &&
            !set_option(parser->call, &parser->options[i], option->fallback, err))
            return false;
    }
    return true;
}

static bool check_operands(const struct lh_call *call, struct lh_error *err)
{
    const struct lh_command *command = call->command;
    if (call->operand_count < command->min_operands)
        lh_error_set(err, NULL, "%s needs %s", command->name, command->operands);
    else if (call->operand_count > command->max_operands)
        lh_error_set(err, NULL, "%s does not expect '%s'", command->name, call->operands[command->max_operands]);
    else
        return true;
    lh_error_advise(err, "try '%s', or see 'longhaul %s --help'", command->examples[0].line, command->name);
    return false;
}

bool lh_call_open(struct lh_call *call, const struct lh_command *command, int count, char **words, struct lh_error *err)
{
    *call = (struct lh_call){
        .command = command,
        .view = command->view,
        .settings = calloc(1, LH_MAX(command->settings_bytes, 1)),
        .operands = calloc((size_t)count, sizeof *call->operands),
    };
    if (!call->settings || !call->operands)
        return lh_fail_memory(err);

    struct parser parser = {.call = call};
    parser.count = lh_command_options(command, parser.options);
    describe_to_getopt(&parser);
    return read_words(&parser, count, words, err) && apply_defaults(&parser, err) && check_operands(call, err);
}

void lh_call_close(struct lh_call *call)
{
    struct lh_command_option options[LH_OPTIONS_MAX];
    size_t count = call->settings ? lh_command_options(call->command, options) : 0;
    for (size_t i = 0; i < count; i++)
        lh_option_release(options[i].option, lh_call_group_settings(call, &options[i]));
    json_decref(call->result);
    lh_findings_free(&call->findings);
    free(call->operands);
    free(call->settings);
}
