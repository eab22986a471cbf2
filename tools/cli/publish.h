/* Writes a call's result in the forms that the user asked for. */
#pragma once

#include "tools/cli/command.h"

/* Before the work, so that none is lost: refuses forms that clash, and an output that would destroy a file. */
bool lh_publish_check_usage(struct lh_call *call, struct lh_error *err);

/* Completes call->result and writes it. A form that fails says why on the console, and does not stop the others. */
bool lh_publish(struct lh_call *call);
