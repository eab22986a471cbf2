#include "core/engine/key.h"

#include <ctype.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text_file.h"

static bool start_sodium(struct lh_error *err)
{
    return sodium_init() >= 0 || lh_fail(err, NULL, "libsodium cannot start");
}

bool lh_key_from_text(const char *text, struct lh_key *key, struct lh_error *err)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    if (length < LH_KEY_TEXT_MIN)
        return lh_fail(err, "make one with 'head -c 32 /dev/urandom | base64 >FILE'",
                       "a key needs at least %d characters, and this has %zu", LH_KEY_TEXT_MIN, length);
    return start_sodium(err) &&
           crypto_generichash(key->bytes, sizeof(key->bytes), (const uint8_t *)text, length, NULL, 0) == 0;
}

bool lh_key_read(const char *path, struct lh_key *key, struct lh_error *err)
{
    char *text = lh_text_file_read(path, err);
    if (!text)
        return false;
    bool good = lh_key_from_text(text, key, err);
    if (!good)
        lh_error_prefix(err, "%s", path);
    sodium_memzero(text, strlen(text));
    free(text);
    return good;
}

bool lh_secret_fill(void *bytes, size_t size, struct lh_error *err)
{
    if (!start_sodium(err))
        return false;
    randombytes_buf(bytes, size);
    return true;
}
