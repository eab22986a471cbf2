#include "capture/timeline/event.h"

const char *const lh_wait_end_names[] = {"sender", "ack", "nak", "timeout", "rnr-timer", "resume", "nothing"};

const char *lh_cause_name(unsigned cause)
{
    static const char *const names[] = {"sending", "window-or-queue", "queue-or-sender"};
    return cause < LH_LIMIT_COUNT ? lh_limit_name((enum lh_limit)cause) : names[cause - LH_LIMIT_COUNT];
}
