/* A transport that does nothing: every request completes at once. It shows what the engine itself costs. */
#pragma once

#include "core/transport/transport.h"

/* Release with lh_port_close(). Nothing ever arrives at such a port, so two of them need no link. */
struct lh_port *lh_null_open(struct lh_error *err);
