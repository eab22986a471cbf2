/* Half a second of the engine on the null transport: null_run QPS SIZE THREADS. Prints the figures as JSON. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/engine/session.h"
#include "support/null_port.h"

/* The least and the most heap in use, each time that the run reported. */
struct heap {
    size_t least_bytes, most_bytes;
};

static bool watch_heap(void *context, double fraction, const char *status)
{
    (void)fraction, (void)status;
    struct heap *heap = context;
    size_t bytes = mallinfo2().uordblks;
    heap->least_bytes = bytes < heap->least_bytes ? bytes : heap->least_bytes;
    heap->most_bytes = bytes > heap->most_bytes ? bytes : heap->most_bytes;
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    struct lh_run_settings settings = {
        .workload = {.qps = (uint32_t)strtoul(argv[1], NULL, 10),
                     .size_bytes = strtoull(argv[2], NULL, 10),
                     .depth = 128},
        .threads = (uint32_t)strtoul(argv[3], NULL, 10),
        .duration_ns = LH_NS_PER_S / 2,
    };
    struct heap heap = {.least_bytes = SIZE_MAX};
    struct lh_run_observer observer = {.progress = &(struct lh_progress){watch_heap, &heap}};
    static struct lh_run_result result;
    struct lh_error err;
    struct lh_port *client = lh_null_open(&err), *server = lh_null_open(&err);
    struct lh_session *session = client && server ? lh_session_open_pair(client, server, &err) : NULL;
    bool ran = session && lh_session_run(session, &settings, &observer, &result, &err);
    const struct lh_transfer *transfer = &result.transfers[LH_END_CLIENT];
    if (ran)
        printf("{\"messages\": %.0f, \"elapsed_ns\": %.0f, \"cpu_ns\": %.0f, \"heap_change_bytes\": %zu}\n",
               transfer->messages, transfer->elapsed_ns, transfer->elapsed_ns * transfer->cpu_fraction,
               heap.most_bytes - heap.least_bytes);
    else
        fprintf(stderr, "%s\n", err.cause);
    lh_run_result_free(&result);
    lh_session_close(session);
    return !ran;
}
