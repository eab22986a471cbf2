#include "capture/timeline/event.h"

const char *const lh_wait_end_names[] = {"sender", "ack", "nak", "timeout", "rnr-timer", "resume", "nothing"};
