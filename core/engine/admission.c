#include "core/engine/admission.h"

#include <sodium.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/engine/messages.h"

/* Protocol 1 has all of these. A later version adds to the list, and uses only what both ends name. */
static const char *const capabilities[] = {"write", "read", "send", "reverse", "cm", "uc", "verify", "threads"};

struct opening {
    uint32_t protocol;
    bool has_key;
    uint8_t key_id[LH_KEY_ID_BYTES];
    uint8_t challenge[LH_CHALLENGE_BYTES];
    uint8_t response[crypto_auth_BYTES];
};

static const struct lh_member opening_members[] = {
    {LH_MEMBER(struct opening, protocol), LH_MEMBER_WHOLE, UINT32_MAX},
    {LH_MEMBER(struct opening, has_key), LH_MEMBER_FLAG},
    {LH_MEMBER(struct opening, key_id), LH_MEMBER_BYTES},
    {LH_MEMBER(struct opening, challenge), LH_MEMBER_BYTES},
    {LH_MEMBER(struct opening, response), LH_MEMBER_BYTES},
    {0},
};

/* Over the message's type and both challenges, so that it serves in no other session and in no other place. */
static void respond(const struct lh_admission *admission, const char *type, uint8_t response[crypto_auth_BYTES])
{
    struct {
        char type[16];
        struct lh_challenges challenges;
    } text = {.challenges = admission->challenges};
    snprintf(text.type, sizeof(text.type), "%s", type);
    crypto_auth(response, (const uint8_t *)&text, sizeof(text), admission->key->bytes);
}

static bool responds(const struct lh_admission *admission, const char *type, const struct opening *opening)
{
    uint8_t expected[crypto_auth_BYTES];
    respond(admission, type, expected);
    return sodium_memcmp(expected, opening->response, sizeof(expected)) == 0;
}

static json_t *write_opening(const struct lh_admission *admission, const char *type, const uint8_t *challenge,
                             bool with_response)
{
    struct opening opening = {.protocol = LH_PROTOCOL, .has_key = admission->key != NULL};
    memcpy(opening.challenge, challenge, sizeof(opening.challenge));
    if (admission->key)
        memcpy(opening.key_id, admission->key->id.bytes, sizeof(opening.key_id));
    if (admission->key && with_response)
        respond(admission, type, opening.response);
    json_t *names = json_array();
    for (size_t i = 0; i < LH_COUNT_OF(capabilities); i++)
        names = lh_message_append(names, json_string(capabilities[i]));
    return lh_message_set(lh_message_new(type, opening_members, &opening), "capabilities", names);
}

static bool read_opening(const json_t *message, const char *type, struct opening *opening, struct lh_error *err)
{
    *opening = (struct opening){0};
    if (!lh_message_is(message, type))
        return lh_fail_unexpected(err, message);
    /* The version first: another one may mean something else by the other keys. */
    json_int_t protocol = json_integer_value(json_object_get(message, "protocol"));
    if (protocol != LH_PROTOCOL)
        return lh_fail(err, "use the same version of longhaul at both ends",
                       "the other end speaks protocol %lld, and this one speaks %d", protocol, LH_PROTOCOL);
    return lh_record_read(opening_members, message, opening, err);
}

static json_t *or_fail_memory(json_t *message, struct lh_error *err)
{
    if (!message)
        lh_fail_memory(err);
    return message;
}

json_t *lh_admission_greet(struct lh_admission *admission, struct lh_error *err)
{
    if (!lh_secret_fill(admission->challenges.server, LH_CHALLENGE_BYTES, err))
        return NULL;
    return or_fail_memory(write_opening(admission, "greeting", admission->challenges.server, false), err);
}

bool lh_admission_check_hello(struct lh_admission *admission, const json_t *hello, struct lh_error *err)
{
    struct opening opening;
    if (!read_opening(hello, "hello", &opening, err))
        return false;
    memcpy(admission->challenges.client, opening.challenge, LH_CHALLENGE_BYTES);
    return !admission->key || responds(admission, "hello", &opening) ||
           lh_fail(err, "give --key-file a copy of the server's key", "the key is wrong");
}

json_t *lh_admission_welcome(const struct lh_admission *admission)
{
    return write_opening(admission, "welcome", admission->challenges.server, true);
}

bool lh_admission_wants_key(const json_t *greeting, struct lh_key_id *id)
{
    struct opening opening;
    bool wants = read_opening(greeting, "greeting", &opening, &(struct lh_error){0}) && opening.has_key;
    memcpy(id->bytes, opening.key_id, sizeof(id->bytes));
    return wants;
}

static bool check_greeting(struct lh_admission *admission, const json_t *greeting, struct lh_error *err)
{
    struct opening opening;
    if (!read_opening(greeting, "greeting", &opening, err))
        return false;
    memcpy(admission->challenges.server, opening.challenge, LH_CHALLENGE_BYTES);
    if (opening.has_key && !admission->key)
        return lh_fail(err, "give --key-file a copy of the server's key", "the server wants a key");
    if (!opening.has_key && admission->key)
        return lh_fail(err, "start the server with --key-file too, or drop --key-file here",
                       "the server has no key, so it cannot prove that it is the right one");
    return true;
}

json_t *lh_admission_hello(struct lh_admission *admission, const json_t *greeting, struct lh_error *err)
{
    if (!check_greeting(admission, greeting, err) ||
        !lh_secret_fill(admission->challenges.client, LH_CHALLENGE_BYTES, err))
        return NULL;
    return or_fail_memory(write_opening(admission, "hello", admission->challenges.client, true), err);
}

bool lh_admission_check_welcome(const struct lh_admission *admission, const json_t *welcome, struct lh_error *err)
{
    struct opening opening;
    return read_opening(welcome, "welcome", &opening, err) &&
           (!admission->key || responds(admission, "welcome", &opening) ||
            lh_fail(err, "check that this is the right host", "the server does not have the key"));
}
