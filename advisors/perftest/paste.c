#include "advisors/perftest/paste.h"

#include <math.h>
#include <stdlib.h>

#include "core/base/numbers.h"

enum { DEFAULT_DEPTH = 128 };

/* Gives `items` with room for one more; or as it was, if memory ran out. */
static void *with_room(struct lh_paste *paste, void *items, size_t count, size_t *room, size_t item_bytes)
{
    if (count < *room)
        return items;
    void *grown = reallocarray(items, 2 * count + 8, item_bytes);
    paste->out_of_memory |= !grown;
    *room = grown ? 2 * count + 8 : *room;
    return grown ? grown : items;
}

static void apply_hints(const struct lh_perftest_hints *hints, struct lh_perftest_run *run)
{
    struct lh_workload *workload = &run->workload;
    if (!run->op_known && hints->op_known) {
        run->op_known = true;
        workload->op = hints->workload.op;
    }
    workload->qps = workload->qps ? workload->qps : hints->workload.qps;
    workload->depth = workload->depth ? workload->depth : hints->workload.depth;
    workload->read_depth = workload->read_depth ? workload->read_depth : hints->workload.read_depth;
    run->mtu = run->mtu && !(run->by_cm && hints->mtu) ? run->mtu : hints->mtu;
}

/* With -R, perftest prints the MTU of -m, and rdma_cm uses the route's. That is never smaller: -m is cut to the port's.
 */
static void doubt_mtu(struct lh_perftest_run *run)
{
    if (!run->by_cm || !run->mtu_option || run->mtu == LH_MTU_MAX)
        return;
    run->least_mtu = run->mtu;
    run->mtu = 0;
}

/* What a command line leaves out is at perftest's default, and perftest cuts the depth to the count of messages. */
static void apply_defaults(struct lh_perftest_run *run)
{
    struct lh_workload *workload = &run->workload;
    if (!run->has_options || run->options_in_doubt || run->server || run->kind != LH_PERFTEST_BANDWIDTH)
        return;
    workload->qps = workload->qps ? workload->qps : 1;
    workload->depth = workload->depth ? workload->depth : DEFAULT_DEPTH;
    if (run->iterations && !run->timed)
        workload->depth = LH_MIN(workload->depth, run->iterations);
}

void lh_paste_release_nccl_row(struct lh_paste *paste)
{
    const struct lh_nccl_row *row = &paste->now.nccl;
    if (row->size_bytes > 0 && row->halves == 0)
        lh_perftest_note_flaw(paste->output, LH_FLAW_UNREAD, row->line);
}

void lh_paste_store_run(struct lh_paste *paste)
{
    lh_paste_release_nccl_row(paste);
    struct lh_perftest_output *output = paste->output;
    struct lh_perftest_run run = paste->now.run;
    run.first_row = output->row_count - run.row_count;
    run.op_known &= !paste->now.op_disputed;
    /* Only a client prints its depth, so two ends that share the text count as the client. */
    run.server = run.server && run.workload.depth == 0;
    /* A row of ucx_perftest whose test is not named is read as a bandwidth. */
    run.kind = !run.kind && run.row_count > 0 ? LH_PERFTEST_BANDWIDTH : run.kind;
    doubt_mtu(&run);
    apply_hints(paste->hints, &run);
    apply_defaults(&run);
    output->runs = with_room(paste, output->runs, output->run_count, &paste->run_room, sizeof run);
    if (!paste->out_of_memory)
        output->runs[output->run_count++] = run;
}

void lh_paste_end_run(struct lh_paste *paste)
{
    if (paste->now.run.row_count == 0)
        return;
    lh_paste_store_run(paste);
    paste->now = (struct lh_paste_run){0};
}

void lh_paste_settle_kind(struct lh_paste *paste, enum lh_perftest_kind kind)
{
    if (paste->now.run.kind && paste->now.run.kind != kind) {
        lh_paste_end_run(paste);
        paste->now = (struct lh_paste_run){0};
    }
    paste->now.run.kind = kind;
    paste->recognised = true;
}

void lh_paste_settle_program(struct lh_paste *paste, enum lh_program program)
{
    if (paste->now.run.program == program)
        return;
    lh_paste_end_run(paste);
    paste->held_count = 0;
    paste->now = (struct lh_paste_run){.run.program = program};
}

static bool repeats_last_row(const struct lh_paste *paste, const struct lh_perftest_row *row)
{
    if (paste->now.headings < 2 || paste->now.run.row_count == 0)
        return false;
    const struct lh_perftest_row *last = &paste->output->rows[paste->output->row_count - 1];
    for (size_t column = 0; column < LH_COLUMN_COUNT; column++)
        if (islessgreater(row->printed[column], last->printed[column]))
            return false;
    return true;
}

void lh_paste_add_row(struct lh_paste *paste, const struct lh_perftest_row *row)
{
    struct lh_perftest_output *output = paste->output;
    if (repeats_last_row(paste, row))
        return;
    output->rows = with_room(paste, output->rows, output->row_count, &paste->row_room, sizeof *row);
    if (paste->out_of_memory)
        return;
    output->rows[output->row_count++] = *row;
    paste->now.run.row_count++;
}
