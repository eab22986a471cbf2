/* The service thread's work for one caller: it checks that the caller has a QP's own peer, and opens lanes to it. */
#pragma once

#include "preload/boost/service.h"

struct lh_answer;

/* Takes over the socket, even if it gives NULL. */
struct lh_answer *lh_answer_new(int fd, int64_t now_ns);

/* False once it has ended, and freed itself. The lanes stay for as long as the QP does. */
bool lh_answer_run(struct lh_answer *answer, struct lh_wait *wait);
