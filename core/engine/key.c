#include "core/engine/key.h"

#include <ctype.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text_file.h"

#define BLANKS " \t\r\n"

static bool start_sodium(struct lh_error *err)
{
    return sodium_init() >= 0 || lh_fail(err, NULL, "libsodium cannot start");
}

bool lh_key_make_text(char text[LH_KEY_TEXT_BYTES], struct lh_error *err)
{
    uint8_t secret[LH_KEY_BYTES];
    char digits[2 * sizeof secret + 1];
    if (!lh_secret_fill(secret, sizeof secret, err))
        return false;
    snprintf(text, LH_KEY_TEXT_BYTES, "%s\n", sodium_bin2hex(digits, sizeof digits, secret, sizeof secret));
    return true;
}

bool lh_key_text_is_ours(const char *text)
{
    text += strspn(text, BLANKS);
    size_t digits = strspn(text, "0123456789abcdef");
    return digits == 2 * (size_t)LH_KEY_BYTES && text[digits + strspn(text + digits, BLANKS)] == '\0';
}

bool lh_key_id_is_set(const struct lh_key_id *id)
{
    return !sodium_is_zero(id->bytes, sizeof id->bytes);
}

static struct lh_key_id id_of(const struct lh_key *key)
{
    uint8_t hash[crypto_generichash_BYTES];
    struct lh_key_id id;
    crypto_generichash(hash, sizeof hash, key->bytes, sizeof key->bytes, NULL, 0);
    memcpy(id.bytes, hash, sizeof id.bytes);
    return id;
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
    if (!start_sodium(err))
        return false;
    *key = (struct lh_key){0};
    crypto_generichash(key->bytes, sizeof(key->bytes), (const uint8_t *)text, length, NULL, 0);
    if (lh_key_text_is_ours(text))
        key->id = id_of(key);
    return true;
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
