#include <string.h>

#include "advisors/findings/catalogue.h"
#include "generate.h"
#include "tools/cli/help.h"

extern const char lh_completion_bash[];

/* How a shell writes what it is to offer. */
struct dialect {
    const char *files, *hosts, *before_words, *after_words;
};

static const struct dialect bash = {"<file>", "<host>", "", ""}, zsh = {"_files", "_hosts", "(", ")"};

static const char *operand_offer(const struct lh_command *command, const struct dialect *dialect)
{
    if (command->operands && strstr(command->operands, "HOST"))
        return dialect->hosts;
    return command->max_operands > 0 ? dialect->files : NULL;
}

static void put_value_offer(FILE *out, const struct lh_option *option, const struct dialect *dialect)
{
    bool findings = strcmp(option->name, "fail-on") == 0;
    if (option->type == LH_OPTION_INPUT || option->type == LH_OPTION_OUTPUT)
        fputs(dialect->files, out);
    if (!option->choices && !findings)
        return;
    fputs(dialect->before_words, out);
    for (size_t i = 0; option->choices && i < lh_option_choice_count(option); i++)
        fprintf(out, "%s ", option->choices[i]);
    for (size_t i = 0; findings && lh_finding_ids[i]; i++)
        fprintf(out, "%s ", lh_finding_ids[i]);
    fprintf(out, "%s%s", findings ? "warning error unknown" : "", dialect->after_words);
}

static void put_bash_options(FILE *out, const struct lh_command *command)
{
    struct lh_command_option options[LH_OPTIONS_MAX];
    size_t count = lh_command_options(command, options);
    fprintf(out, "    %s) echo '--help", command->name);
    for (size_t i = 0; i < count; i++)
        if (options[i].option->type != LH_OPTION_IGNORED)
            fprintf(out, " --%s", options[i].option->name);
    fputs("' ;;\n", out);
}

static void put_bash_values(FILE *out, const struct lh_command *command)
{
    if (operand_offer(command, &bash))
        fprintf(out, "    %s) echo '%s' ;;\n", command->name, operand_offer(command, &bash));
    struct lh_command_option options[LH_OPTIONS_MAX];
    size_t count = lh_command_options(command, options);
    for (size_t i = 0; i < count; i++) {
        const struct lh_option *option = options[i].option;
        if (!lh_option_takes_value(option))
            continue;
        fprintf(out, "    '%s --%s'", command->name, option->name);
        if (option->alias)
            fprintf(out, " | '%s --%s'", command->name, option->alias);
        if (option->letter)
            fprintf(out, " | '%s -%c'", command->name, option->letter);
        fputs(") echo '", out);
        put_value_offer(out, option, &bash);
        fputs("' ;;\n", out);
    }
}

void lh_generate_bash(FILE *out)
{
    fprintf(out, "%s\n_longhaul_commands() {\n    echo", lh_completion_bash);
    for (size_t i = 0; lh_command_at(i); i++)
        fprintf(out, " %s", lh_command_at(i)->name);
    fputs("\n}\n\n_longhaul_options() {\n    case $1 in\n", out);
    for (size_t i = 0; lh_command_at(i); i++)
        put_bash_options(out, lh_command_at(i));
    fputs("    esac\n}\n\n_longhaul_values() {\n    case $1 in\n", out);
    for (size_t i = 0; lh_command_at(i); i++)
        put_bash_values(out, lh_command_at(i));
    fputs("    *) return 1 ;;\n    esac\n}\n", out);
}

/* Within single quotes, and within a part of a specification for _arguments or _describe. */
static void put_zsh_text(FILE *out, const char *text)
{
    for (; *text; text++)
        if (*text == '\'')
            fputs("'\\''", out);
        else
            fprintf(out, "%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
}

static void put_zsh_option(FILE *out, const struct lh_option *option)
{
    bool valued = lh_option_takes_value(option);
    fputs(option->type == LH_OPTION_WORDS ? " \\\n        '*'" : " \\\n        ", out);
    if (option->letter)
        fprintf(out, "{-%c%s,--%s%s}'[", option->letter, valued ? "+" : "", option->name, valued ? "=" : "");
    else
        fprintf(out, "'--%s%s[", option->name, valued ? "=" : "");
    put_zsh_text(out, option->help);
    fputc(']', out);
    if (valued) {
        fputc(':', out);
        put_zsh_text(out, lh_option_value_name(option).text);
        fputc(':', out);
        put_value_offer(out, option, &zsh);
    }
    fputc('\'', out);
}

static void put_zsh_command(FILE *out, const struct lh_command *command)
{
    struct lh_command_option options[LH_OPTIONS_MAX];
    size_t count = lh_command_options(command, options);
    fprintf(out, "%s)\n    _arguments -s -S '--help[show the options and examples]'", command->name);
    for (size_t i = 0; i < count; i++)
        if (options[i].option->type != LH_OPTION_IGNORED)
            put_zsh_option(out, options[i].option);
    if (operand_offer(command, &zsh))
        fprintf(out, " \\\n        '*:operand:%s'", operand_offer(command, &zsh));
    fputs("\n    ;;\n", out);
}

void lh_generate_zsh(FILE *out)
{
    fputs("#compdef longhaul\n\nlocal -a subcommands=(\n", out);
    for (size_t i = 0; lh_command_at(i); i++) {
        fprintf(out, "    '%s:", lh_command_at(i)->name);
        put_zsh_text(out, lh_command_at(i)->summary);
        fputs("'\n", out);
    }
    fputs(")\nif (( CURRENT == 2 )) || [[ $words[2] == help ]]; then\n"
          "    _describe command subcommands\n    return\nfi\n"
          "shift words\n(( CURRENT-- ))\n\ncase $words[1] in\n",
          out);
    for (size_t i = 0; lh_command_at(i); i++)
        put_zsh_command(out, lh_command_at(i));
    fputs("esac\n", out);
}
