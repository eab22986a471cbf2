#include "core/engine/crew.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/host/system.h"

/* How soon a sleeping thread sees that it is dismissed. */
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

struct lh_crew *lh_crew_open(struct lh_port *port, const struct lh_run_plan *plan, enum lh_end end,
                             struct lh_error *err)
{
    if (!port->transport->simulated && !check_memory(plan, end, err))
        return NULL;
    struct lh_crew *crew = calloc(1, sizeof(*crew) + plan->settings.threads * sizeof(crew->members[0]));
    if (!crew) {
        lh_fail_memory(err);
        return NULL;
    }
    crew->plan = *plan;
    crew->end = end;
    for (; crew->count < plan->settings.threads; crew->count++) {
        struct lh_crew_member *member = &crew->members[crew->count];
        member->crew = crew;
        member->lane = lh_lane_open(port, &crew->plan, end, crew->count, err);
        if (!member->lane) {
            lh_crew_close(crew);
            return NULL;
        }
    }
    return crew;
}

void lh_crew_close(struct lh_crew *crew)
{
    if (!crew)
        return;
    lh_crew_dismiss(crew);
    for (uint32_t i = 0; i < crew->count; i++)
        lh_lane_close(crew->members[i].lane);
    free(crew);
}

bool lh_crew_establish(struct lh_crew *crew, int cancel_fd, struct lh_error *err)
{
    for (uint32_t i = 0; i < crew->count; i++) {
        struct lh_group *group = lh_crew_lane(crew, i)->group;
        if (group->port->transport->establish && !group->port->transport->establish(group, cancel_fd, err))
            return false;
    }
    return true;
}

static void *drive_lane(void *argument)
{
    struct lh_crew_member *member = argument;
    struct lh_lane *lane = member->lane;
    bool going = true;
    while (going && !atomic_load_explicit(&member->crew->dismissed, memory_order_relaxed)) {
        going = lh_lane_step(lane, &member->failure);
        if (going && !lane->was_busy) {
            int64_t until_ns = LH_MIN(lh_lane_due_ns(lane), lane->start_ns + lane->now_ns + NAP_NS);
            going = lh_lane_wait(lane, until_ns, -1, &member->failure);
        }
    }
    member->failed = !going;
    return NULL;
}

bool lh_crew_start(struct lh_crew *crew, struct lh_error *err)
{
    bool posts = lh_run_posts_at(&crew->plan.settings, crew->end);
    int64_t start_ns = lh_port_now_ns(lh_crew_lane(crew, 0)->group->port);
    for (uint32_t i = 0; i < crew->count; i++)
        lh_lane_start(lh_crew_lane(crew, i), start_ns, posts);

    for (uint32_t i = 1; i < crew->count && (posts || crew->plan.receive_depth > 0); i++) {
        int cause = pthread_create(&crew->members[i].thread, NULL, drive_lane, &crew->members[i]);
        if (cause != 0)
            return lh_fail(err, "lower --threads", "cannot start a thread: %s", strerror(cause));
        crew->members[i].running = true;
    }
    return true;
}

bool lh_crew_check(const struct lh_crew *crew, struct lh_error *err)
{
    for (uint32_t i = 1; i < crew->count; i++)
        if (crew->members[i].failed) {
            *err = crew->members[i].failure;
            return false;
        }
    return true;
}

void lh_crew_halt(struct lh_crew *crew)
{
    for (uint32_t i = 0; i < crew->count; i++)
        lh_crew_lane(crew, i)->halted = true;
}

void lh_crew_dismiss(struct lh_crew *crew)
{
    crew->dismissed = true;
    for (uint32_t i = 1; i < crew->count; i++)
        if (crew->members[i].running) {
            pthread_join(crew->members[i].thread, NULL);
            crew->members[i].running = false;
        }
}
