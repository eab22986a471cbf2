#include "tools/report/report.h"

#include "tools/report/saved.h"

static enum lh_exit run(struct lh_call *call, struct lh_error *err)
{
    struct lh_saved saved;
    if (!lh_saved_read(&saved, call->operands[0], err))
        return LH_EXIT_FAILED;
    call->view = saved.command->view;
    return lh_call_finish(call, saved.document, err);
}

const struct lh_command lh_command_report = {
    .name = "report",
    .summary = "show a saved result again, in any form",
    .operands = "RESULT.json",
    .min_operands = 1,
    .max_operands = 1,
    .operands_are_files = true,
    .description = "Shows a result that --save or --json wrote, exactly as the command that made it would: as text, a "
                   "page, CSV or Prometheus gauges. It needs neither the capture nor the link. '-' is standard input.",
    .examples =
        (const struct lh_example[]){
            {"longhaul report slow.json --html slow.html", "make a page to attach to a ticket"},
            {"longhaul report sweep.json --csv --output sweep.csv", "take a table to a spreadsheet"},
            {0},
        },
    /* It only brings the options for output; run() puts the saved result's own view in its place. */
    .view = &(const struct lh_view){.rate_key = "goodput_bps"},
    .run = run,
};
