#include "core/engine/sign_in.h"

#include "core/base/shell.h"
#include "core/engine/admission.h"
#include "core/engine/keyring.h"

static bool fail_unpaired(const char *host, struct lh_error *err)
{
    lh_error_set(err, NULL, "the server wants a key, and this host is not paired with it");
    lh_error_advise(err,
                    "run 'ssh %s cat .config/longhaul/key | longhaul pair'; for another user's server or the system "
                    "service, take the command from the server's first lines",
                    lh_shell_word(host, "HOST").text);
    return false;
}

/* Leaves the admission without a key if the server wants none, or does not say which and the user has none. */
static bool choose_key(struct lh_admission *admission, const json_t *greeting, const char *host, struct lh_key *found,
                       struct lh_error *err)
{
    struct lh_key_id id;
    if (admission->key || !lh_admission_wants_key(greeting, &id))
        return true;
    if (lh_keyring_find(&id, found))
        admission->key = found;
    return admission->key || !lh_key_id_is_set(&id) || fail_unpaired(host, err);
}

bool lh_sign_in(struct lh_far_end *far, const char *host, const struct lh_key *key, const struct lh_progress *progress,
                struct lh_error *err)
{
    struct lh_key found;
    struct lh_admission admission = {.key = key};
    json_t *greeting = lh_far_end_await(far, "greeting", LH_ADMISSION_NS, progress, err);
    json_t *hello = NULL;
    if (greeting && choose_key(&admission, greeting, host, &found, err))
        hello = lh_admission_hello(&admission, greeting, err);
    json_decref(greeting);
    if (!hello || !lh_far_end_tell(far, hello, err))
        return false;
    json_t *welcome = lh_far_end_await(far, "welcome", LH_ADMISSION_NS, progress, err);
    bool admitted = welcome && lh_admission_check_welcome(&admission, welcome, err);
    json_decref(welcome);
    far->channel.most_bytes = LH_MESSAGE_MAX_BYTES;
    return admitted;
}
