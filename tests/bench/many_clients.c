/* Many sessions with a server, one after another, without the cost of starting a program: many_clients HOST PORT COUNT.
 */
#include <stdio.h>
#include <stdlib.h>

#include "core/engine/session.h"

/* Every tenth takes all that a run can: rdma_cm, receives, threads and both directions. */
static bool run_one_client(const struct lh_target *target, bool heavy, struct lh_error *err)
{
    static struct lh_run_result result;
    struct lh_run_settings settings = {.workload = {heavy ? LH_OP_SEND : LH_OP_WRITE, 64, 1, 2},
                                       .direction = heavy ? LH_RUN_BOTH : LH_RUN_FORWARD,
                                       .iterations = 1,
                                       .threads = heavy ? 2 : 1,
                                       .by_cm = heavy};
    struct lh_session *session = lh_session_open(target, NULL, err);
    bool ran = session && lh_session_run(session, &settings, NULL, &result, err);
    lh_run_result_free(&result);
    lh_session_close(session);
    return ran;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    struct lh_target target = {.host = argv[1], .port = (uint32_t)strtoul(argv[2], NULL, 10)};
    struct lh_error err;
    for (unsigned long i = 0; i < strtoul(argv[3], NULL, 10); i++)
        if (!run_one_client(&target, i % 10 == 0, &err)) {
            fprintf(stderr, "client %lu: %s\n", i, err.cause);
            return 1;
        }
    return 0;
}
