#include "tools/cli/help.h"

#include <string.h>

#include "core/base/append.h"

enum { WIDTH = 80, HELP_COLUMN = 26 };

const char lh_program_summary[] = "finds what limits RDMA on a long link, and the settings that lift it";

const struct lh_example lh_program_examples[] = {
    {"longhaul watch", "say what limits the programs that use RDMA now"},
    {"longhaul tune far-host", "fill a link; 'longhaul serve' runs on far-host"},
    {"longhaul analyze slow.pcap", "say what limits the traffic in a capture"},
    {"longhaul tune sim:rate=40G,rtt=5ms,mtu=1024,window=512", "try it with no RDMA device"},
    {0},
};

/* Continues a line that has reached `indent`, and ends it. A '\n' in the text starts a new one. */
static void put_wrapped(FILE *out, const char *text, int indent)
{
    int column = indent;
    while (*text) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length >= WIDTH)
            column = fprintf(out, "\n%*s", indent, "") - 1;
        column += fprintf(out, "%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        if (*text == '\n')
            column = fprintf(out, "\n%*s", indent, "") - 1;
        text += *text != '\0';
    }
    fputc('\n', out);
}

struct lh_option_help lh_option_help(const struct lh_option *option)
{
    struct lh_option_help help = {""};
    lh_append(help.text, sizeof help.text, "%s", option->help);
    for (size_t i = 0; option->value && i < lh_option_choice_count(option); i++)
        lh_append(help.text, sizeof help.text, "%s %s", i ? "," : ":", option->choices[i]);
    if (option->alias)
        lh_append(help.text, sizeof help.text, "; also --%s", option->alias);
    if (option->fallback)
        lh_append(help.text, sizeof help.text, " (default %s)", option->fallback);
    return help;
}

static void put_option(FILE *out, const struct lh_option *option)
{
    int column = option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "      ");
    column += fprintf(out, "--%s", option->name);
    if (lh_option_takes_value(option))
        column += fprintf(out, " %s", lh_option_value_name(option).text);
    if (column + 2 > HELP_COLUMN)
        column = fprintf(out, "\n") - 1;
    fprintf(out, "%*s", HELP_COLUMN - column, "");
    put_wrapped(out, lh_option_help(option).text, HELP_COLUMN);
}

static void put_examples(FILE *out, const struct lh_example *examples)
{
    fputs("\nExamples:\n", out);
    for (; examples->line; examples++) {
        fprintf(out, "  %s\n      ", examples->line);
        put_wrapped(out, examples->purpose, 6);
    }
}

void lh_help_command(FILE *out, const struct lh_command *command)
{
    fprintf(out, "Usage: longhaul %s [OPTIONS]%s%s\n\n", command->name, command->operands ? " " : "",
            command->operands ? command->operands : "");
    put_wrapped(out, command->description, 0);
    put_examples(out, command->examples);

    struct lh_command_option options[LH_OPTIONS_MAX];
    size_t count = lh_command_options(command, options);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || strcmp(options[i].title, options[i - 1].title) != 0)
            fprintf(out, "\n%s:\n", options[i].title);
        put_option(out, options[i].option);
    }
}

void lh_help_program(FILE *out)
{
    fprintf(out, "longhaul %s.\n\nUsage: longhaul COMMAND [OPTIONS]\n", lh_program_summary);
    for (const struct lh_command_group *group = lh_command_groups; group->question; group++) {
        fprintf(out, "\n%s\n", group->question);
        for (const struct lh_command *const *command = group->commands; *command; command++)
            put_wrapped(out, (*command)->summary, fprintf(out, "  %-9s", (*command)->name));
    }
    put_examples(out, lh_program_examples);
    fputs("\n'longhaul COMMAND --help' gives a command's options; --version gives the version.\n"
          "Exit status: 0 done, whatever was found; 1 could not be done; 2 wrong usage;\n"
          "3 a threshold (--min-rate, --fail-on) was crossed, or accept failed the link.\n",
          out);
}
