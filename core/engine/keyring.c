#include "core/engine/keyring.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/shell.h"

#define OWN_KEY "key"
#define ELSEWHERE "set XDG_CONFIG_HOME to a folder that you may write to, or give --key-file"

static const char *home_folder(void)
{
    const char *home = getenv("HOME");
    if (home && home[0] == '/')
        return home;
    const struct passwd *user = getpwuid(geteuid());
    return user ? user->pw_dir : NULL;
}

/* The XDG specification has a relative path ignored. */
static bool path_of(const char *name, char path[PATH_MAX], struct lh_error *err)
{
    const char *config = getenv("XDG_CONFIG_HOME");
    bool has_config = config && config[0] == '/';
    const char *folder = has_config ? config : home_folder();
    if (!folder)
        return lh_fail(err, ELSEWHERE, "this user has no home folder to keep a key in");
    return snprintf(path, PATH_MAX, "%s%s/longhaul/%s", folder, has_config ? "" : "/.config", name) < PATH_MAX ||
           lh_fail(err, ELSEWHERE, "the name of the folder for keys is too long");
}

static bool path_of_paired(const struct lh_key_id *id, char path[PATH_MAX], struct lh_error *err)
{
    char digits[2 * sizeof id->bytes + 1], name[sizeof digits + sizeof ".key"];
    snprintf(name, sizeof name, "%s.key", sodium_bin2hex(digits, sizeof digits, id->bytes, sizeof id->bytes));
    return path_of(name, path, err);
}

/* Sets errno on failure. */
static bool make_folders_above(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        bool exists = mkdir(path, S_IRWXU) == 0 || errno == EEXIST;
        *slash = '/';
        if (!exists)
            return false;
    }
    return true;
}

/* A file that is there stays, so servers that start at once in a shared home folder all get the same whole key. */
static bool store(const char *path, const char *text, struct lh_error *err)
{
    char temporary[PATH_MAX + sizeof ".XXXXXX"];
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", path);
    int fd = make_folders_above(temporary) ? mkostemp(temporary, O_CLOEXEC) : -1;
    bool stored =
        fd >= 0 && dprintf(fd, "%s", text) > 0 && fsync(fd) == 0 && (link(temporary, path) == 0 || errno == EEXIST);
    if (!stored)
        lh_error_set(err, ELSEWHERE, "cannot write the key %s: %s", path, strerror(errno));
    if (fd >= 0) {
        close(fd);
        unlink(temporary);
    }
    return stored;
}

bool lh_keyring_own(struct lh_key *key, char path[PATH_MAX], struct lh_error *err)
{
    char text[LH_KEY_TEXT_BYTES];
    struct stat file;
    if (!path_of(OWN_KEY, path, err))
        return false;
    if (stat(path, &file) != 0) {
        if (!lh_key_make_text(text, err) || !store(path, text, err))
            return false;
    } else if (file.st_mode & (S_IRWXG | S_IRWXO)) {
        lh_error_set(err, NULL, "other users have access to the key %s", path);
        lh_error_advise(err, "remove it to get a new one, or run: chmod 600 %s", lh_shell_word(path, "FILE").text);
        return false;
    }
    return lh_key_read(path, key, err);
}

static bool has_id(const struct lh_key *key, const struct lh_key_id *id)
{
    return memcmp(key->id.bytes, id->bytes, sizeof id->bytes) == 0;
}

bool lh_keyring_find(const struct lh_key_id *id, struct lh_key *key)
{
    char path[PATH_MAX];
    struct lh_error ignored;
    if (path_of(OWN_KEY, path, &ignored) && lh_key_read(path, key, &ignored) &&
        (!lh_key_id_is_set(id) || has_id(key, id)))
        return true;
    return path_of_paired(id, path, &ignored) && lh_key_read(path, key, &ignored) && has_id(key, id);
}

bool lh_keyring_add(const char *text, char path[PATH_MAX], struct lh_error *err)
{
    struct lh_key key;
    if (!lh_key_from_text(text, &key, err))
        return false;
    if (!path_of_paired(&key.id, path, err) || !store(path, text, err))
        return false;
    return lh_keyring_find(&key.id, &(struct lh_key){0}) ||
           lh_fail(err, "remove it, and pair again", "%s is there already, and does not hold this key", path);
}
