#include "tools/lab/guest_clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/numbers.h"

/* Spinning would hold the clock too, but takes the host's processor from the threads that are to answer. */
#define NAP_NS 1000
/* The request of a process that was killed may get no answer. */
#define ANSWER_LIMIT_NS LH_NS_PER_S

static int count(const char *text, const char *event)
{
    int found = 0;
    for (; (text = strstr(text, event)); text++)
        found++;
    return found;
}

void lh_guest_clock_hold(int trace_fd, struct lh_error *err)
{
    int unanswered = 0;
    int64_t last_event_ns = 0;
    bool going = sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) == 0;
    while (going && fcntl(trace_fd, F_SETFL, unanswered > 0 ? O_NONBLOCK : 0) == 0) {
        char lines[16 << 10]; /* the kernel gives whole lines, a page at most */
        ssize_t length = read(trace_fd, lines, sizeof lines - 1);
        going = length > 0 || (length < 0 && errno == EAGAIN);
        if (length > 0) {
            lines[length] = '\0';
            int change = count(lines, "9p_client_req") - count(lines, "9p_client_res");
            unanswered = LH_MAX(0, unanswered + change);
            last_event_ns = lh_clock_now_ns();
        } else if (lh_clock_now_ns() - last_event_ns > ANSWER_LIMIT_NS) {
            unanswered = 0;
        } else {
            nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
        }
    }
    lh_error_set(err, "leave --hold-clock to the lab, which runs it itself", "cannot follow the waits for host files");
}
