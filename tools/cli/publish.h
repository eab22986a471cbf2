/* Writes a call's result in the forms that the user asked for. */
#pragma once

#include "tools/cli/command.h"

/* Before the work, so that none is lost: refuses forms that clash, and an output that would destroy a file. */
bool lh_publish_check_usage(struct lh_call *call, struct lh_error *err);

/* Completes call->result and writes it. A form that fails says why on the console, and does not stop the others. */
bool lh_publish(struct lh_call *call);

/*
 * The same for a command that failed, with `cause` in its result. If it has no result it still writes its Prometheus
 * gauges, so that the last good ones do not stand; the other forms keep their old files.
 */
void lh_publish_failure(struct lh_call *call, const struct lh_error *cause);
