#include "core/engine/workers.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/host/system.h"

/* How soon a sleeping thread sees that it must stop. */
#define NAP_NS (20 * LH_NS_PER_MS)

/* With no memlock limit, the kernel would pin page after page until it had to kill something. */
static bool check_memory(const struct lh_run_plan *plan, enum lh_end end, struct lh_error *err)
{
    double needed_bytes = lh_run_plan_memory_bytes(plan, end), host_bytes = lh_memory_bytes();
    if (needed_bytes > host_bytes)
        return lh_fail(err, "lower --size, --depth, --qps or --threads", "the run would pin %s, and the host has %s",
                       lh_format_size(needed_bytes).text, lh_format_size(host_bytes).text);
    return true;
}

struct lh_workers *lh_workers_open(struct lh_port *port, const struct lh_run_plan *plan, enum lh_end end,
                                   struct lh_error *err)
{
    if (!port->transport->simulated && !check_memory(plan, end, err))
        return NULL;
    struct lh_workers *workers = calloc(1, sizeof(*workers) + plan->settings.threads * sizeof(workers->threads[0]));
    if (!workers) {
        lh_fail_memory(err);
        return NULL;
    }
    workers->plan = *plan;
    workers->end = end;
    for (; workers->count < plan->settings.threads; workers->count++) {
        struct lh_worker_thread *thread = &workers->threads[workers->count];
        thread->workers = workers;
        thread->worker = lh_worker_open(port, &workers->plan, end, workers->count, err);
        if (!thread->worker) {
            lh_workers_close(workers);
            return NULL;
        }
    }
    return workers;
}

void lh_workers_close(struct lh_workers *workers)
{
    if (!workers)
        return;
    lh_workers_join(workers);
    for (uint32_t i = 0; i < workers->count; i++)
        lh_worker_close(workers->threads[i].worker);
    free(workers);
}

bool lh_workers_establish(struct lh_workers *workers, int cancel_fd, struct lh_error *err)
{
    for (uint32_t i = 0; i < workers->count; i++) {
        struct lh_group *group = lh_worker_at(workers, i)->group;
        if (group->port->transport->establish && !group->port->transport->establish(group, cancel_fd, err))
            return false;
    }
    return true;
}

static void *drive_worker(void *argument)
{
    struct lh_worker_thread *thread = argument;
    struct lh_worker *worker = thread->worker;
    bool going = true;
    while (going && !atomic_load_explicit(&thread->workers->stopping, memory_order_relaxed)) {
        going = lh_worker_step(worker, &thread->failure);
        if (going && !worker->was_busy) {
            int64_t until_ns = LH_MIN(lh_worker_due_ns(worker), worker->start_ns + worker->now_ns + NAP_NS);
            going = lh_worker_wait(worker, until_ns, -1, &thread->failure);
        }
    }
    thread->failed = !going;
    return NULL;
}

bool lh_workers_start(struct lh_workers *workers, struct lh_error *err)
{
    bool posts = lh_run_posts_at(&workers->plan.settings, workers->end);
    int64_t start_ns = lh_port_now_ns(lh_worker_at(workers, 0)->group->port);
    for (uint32_t i = 0; i < workers->count; i++)
        lh_worker_start(lh_worker_at(workers, i), start_ns, posts);

    for (uint32_t i = 1; i < workers->count && (posts || workers->plan.receive_depth > 0); i++) {
        int cause = pthread_create(&workers->threads[i].id, NULL, drive_worker, &workers->threads[i]);
        if (cause != 0)
            return lh_fail(err, "lower --threads", "cannot start a thread: %s", strerror(cause));
        workers->threads[i].running = true;
    }
    return true;
}

bool lh_workers_check(const struct lh_workers *workers, struct lh_error *err)
{
    for (uint32_t i = 1; i < workers->count; i++)
        if (workers->threads[i].failed) {
            *err = workers->threads[i].failure;
            return false;
        }
    return true;
}

void lh_workers_halt(struct lh_workers *workers)
{
    for (uint32_t i = 0; i < workers->count; i++)
        lh_worker_at(workers, i)->halted = true;
}

void lh_workers_join(struct lh_workers *workers)
{
    workers->stopping = true;
    for (uint32_t i = 1; i < workers->count; i++)
        if (workers->threads[i].running) {
            pthread_join(workers->threads[i].id, NULL);
            workers->threads[i].running = false;
        }
}
