/*
 * How a session opens, without I/O. The server greets with its protocol and capabilities, and the client says hello
 * with its own. With a key, each answers the other's challenge, the client first. The server then welcomes it.
 */
#pragma once

#include <jansson.h>

#include "core/engine/key.h"

/* It changes only if an older end could misread a message. What is merely new is a capability. */
enum { LH_PROTOCOL = 1, LH_CHALLENGE_BYTES = 32 };

struct lh_admission {
    const struct lh_key *key; /* borrowed, or NULL */
    struct lh_challenges {
        uint8_t server[LH_CHALLENGE_BYTES], client[LH_CHALLENGE_BYTES];
    } challenges;
};

/* The server's steps, in order. A message is a new reference, or NULL after a failure. */
json_t *lh_admission_greet(struct lh_admission *admission, struct lh_error *err);
bool lh_admission_check_hello(struct lh_admission *admission, const json_t *hello, struct lh_error *err);
json_t *lh_admission_welcome(const struct lh_admission *admission);

/* The client's. It can first ask whether the server wants a key, and which: zeros if the server does not say. */
bool lh_admission_wants_key(const json_t *greeting, struct lh_key_id *id);
json_t *lh_admission_hello(struct lh_admission *admission, const json_t *greeting, struct lh_error *err);
bool lh_admission_check_welcome(const struct lh_admission *admission, const json_t *welcome, struct lh_error *err);
