#include "tools/cli/command.h"

#include <assert.h>
#include <string.h>

#include "tools/accept/accept.h"
#include "tools/analyze/analyze.h"
#include "tools/bdp/bdp.h"
#include "tools/boost/boost.h"
#include "tools/doctor/doctor.h"
#include "tools/explain/explain.h"
#include "tools/lab/lab.h"
#include "tools/measure/measure.h"
#include "tools/mesh/mesh.h"
#include "tools/replay/replay.h"
#include "tools/report/report.h"
#include "tools/serve/serve.h"
#include "tools/tune/tune.h"
#include "tools/watch/watch.h"

const struct lh_command_group lh_command_groups[] = {
    {"Why is my application slow, and how do I speed it up?", {&lh_command_watch, &lh_command_boost}},
    {"What does this link carry, and with which settings?",
     {&lh_command_tune, &lh_command_bw, &lh_command_lat, &lh_command_sweep, &lh_command_serve, &lh_command_pair}},
    {"What does this capture, output or host tell me?",
     {&lh_command_analyze, &lh_command_replay, &lh_command_explain, &lh_command_doctor}},
    {"Is the link between two sites good, and does it stay good?",
     {&lh_command_mesh, &lh_command_accept, &lh_command_compare, &lh_command_report}},
    {"What will happen on a link that I do not have yet?", {&lh_command_bdp, &lh_command_lab}},
    {0},
};

const struct lh_command *lh_command_at(size_t index)
{
    for (const struct lh_command_group *group = lh_command_groups; group->question; group++)
        for (const struct lh_command *const *command = group->commands; *command; command++)
            if (index-- == 0)
                return *command;
    return NULL;
}

const struct lh_command *lh_command_find(const char *name)
{
    for (size_t i = 0; lh_command_at(i); i++)
        if (strcmp(lh_command_at(i)->name, name) == 0)
            return lh_command_at(i);
    return NULL;
}

static size_t list_group(struct lh_command_option *options, size_t count, const struct lh_option_group *group,
                         bool for_output)
{
    for (const struct lh_option *option = group->options; option->name; option++) {
        assert(count < LH_OPTIONS_MAX);
        options[count++] = (struct lh_command_option){
            .option = option, .title = group->title, .group_offset = group->offset, .for_output = for_output};
    }
    return count;
}

size_t lh_command_options(const struct lh_command *command, struct lh_command_option options[LH_OPTIONS_MAX])
{
    size_t count = 0;
    for (const struct lh_option_group *group = command->groups; group && group->options; group++)
        count = list_group(options, count, group, false);
    if (command->view)
        count = list_group(options, count, &(struct lh_option_group){"Output", lh_output_options}, true);
    if (command->view && command->view->rate_key && !command->view->passed_key) /* that has criteria of its own */
        count = list_group(options, count, &(struct lh_option_group){"Output", lh_min_rate_options}, true);
    return count;
}

void *lh_call_group_settings(struct lh_call *call, const struct lh_command_option *option)
{
    return option->for_output ? (void *)&call->output : (char *)call->settings + option->group_offset;
}

const char *lh_call_text(const struct lh_call *call, const char *option_name)
{
    for (size_t i = 0; i < call->given_count; i++)
        if (strcmp(call->given[i].name, option_name) == 0)
            return call->given[i].text;
    return NULL;
}

bool lh_call_given(const struct lh_call *call, const char *option_name)
{
    return lh_call_text(call, option_name) != NULL;
}

const char *lh_call_host(const struct lh_call *call)
{
    if (call->operand_count > 0)
        return strstr(call->command->operands, "HOST") ? call->operands[0] : NULL;
    const char *ssh = lh_call_text(call, "ssh"), *at = ssh ? strrchr(ssh, '@') : NULL;
    return at ? at + 1 : ssh;
}

enum lh_exit lh_call_finish(struct lh_call *call, json_t *result, struct lh_error *err)
{
    call->result = result;
    return result || lh_fail_memory(err) ? LH_EXIT_DONE : LH_EXIT_FAILED;
}
