/* The client's side of admission, over its connection to the server. */
#pragma once

#include "core/engine/far_end.h"
#include "core/engine/key.h"

/* With a `key`, the server must prove that it has it. With NULL, a key that the server wants comes from the keyring. */
bool lh_sign_in(struct lh_far_end *far, const char *host, const struct lh_key *key, const struct lh_progress *progress,
                struct lh_error *err);
