/* Posting, polling and waiting. All but the first two are entries of the table. */
#pragma once

#include "core/transport/verbs/objects.h"

void lh_verbs_link_chain(struct lh_verbs_group *group);

/* On iWARP the end that accepted a connection may not send on it until the other has. */
bool lh_verbs_speak_first(struct lh_verbs_group *group, uint32_t qp, struct lh_error *err);

bool lh_verbs_post(struct lh_group *base, uint32_t qp, const struct lh_request *requests, size_t count,
                   struct lh_error *err);
bool lh_verbs_post_receives(struct lh_group *base, uint32_t qp, const struct lh_request *request, struct lh_error *err);
int lh_verbs_poll(struct lh_group *base, struct lh_completion *completions, int most, struct lh_error *err);
bool lh_verbs_wait(struct lh_group *base, int64_t until_ns, int wake_fd, struct lh_error *err);
