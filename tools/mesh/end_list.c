#include "tools/mesh/end_list.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/append.h"
#include "core/base/hostlist.h"
#include "core/base/numbers.h"

#define FORM "write each as [USER@]HOST[/DEVICE][=ADDRESS]"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:%@"

const char *lh_login_host(const char *login)
{
    const char *at = strrchr(login, '@');
    return at ? at + 1 : login;
}

/* ssh hands a name to a shell if it has a ProxyCommand, and would take one with a dash in front for an option. */
static bool copy_name(char *copy, size_t size_bytes, const char *name, struct lh_error *err)
{
    size_t length = strlen(name);
    if (*lh_login_host(name) == '\0' || length >= size_bytes || strspn(name, NAME_LETTERS) < length || name[0] == '-')
        return lh_fail(err, FORM, "'%.64s' cannot be the name of a host or a device", name);
    memcpy(copy, name, length + 1);
    return true;
}

/* `device` and `address` may be NULL. */
static bool add_end(struct lh_end_list *list, const char *login, const char *device, const char *address,
                    struct lh_error *err)
{
    size_t count = list->names.count;
    if (count == LH_MESH_ENDS_MAX)
        return lh_fail(err, "shorten the list", "there are more than %d ends", LH_MESH_ENDS_MAX);
    if (count == 0 || lh_is_power_of_two(count)) {
        struct lh_listed_end *ends = reallocarray(list->ends, 2 * count + 1, sizeof *ends);
        if (!ends)
            return lh_fail_memory(err);
        list->ends = ends;
    }
    struct lh_listed_end *end = &list->ends[count];
    end->device[0] = '\0';
    if (!copy_name(end->login, sizeof end->login, login, err) ||
        (device && !copy_name(end->device, sizeof end->device, device, err)) ||
        !copy_name(end->address, sizeof end->address, address ? address : lh_login_host(login), err))
        return false;
    char name[sizeof *end] = "";
    lh_append(name, sizeof name, "%s%s%s%s%s", lh_login_host(login), device ? "/" : "", end->device, address ? "=" : "",
              address ? address : "");
    for (size_t i = 0; i < count; i++)
        if (strcmp(list->names.words[i], name) == 0)
            return lh_fail(err, "list each once; for several senders into one, give --pattern many-to-one",
                           "%s is there twice", name);
    return lh_hostlist_add(&list->names, name, err);
}

/* The brackets on the two sides of '=' run in step. */
static bool add_item(struct lh_end_list *list, char *item, const struct lh_words *devices, struct lh_error *err)
{
    struct lh_words hosts = {0}, addresses = {0};
    char *address_text = item;
    strsep(&address_text, "=");
    bool added =
        lh_hostlist_expand(item, &hosts, err) && (!address_text || lh_hostlist_expand(address_text, &addresses, err));
    if (added && address_text && (addresses.count != hosts.count || hosts.count == 0))
        added = lh_fail(err, FORM, "'%.64s=%.64s' has %zu ends and %zu addresses", item, address_text, hosts.count,
                        addresses.count);
    for (size_t i = 0; added && i < hosts.count; i++) {
        char *device = hosts.words[i];
        const char *login = strsep(&device, "/"), *address = address_text ? addresses.words[i] : NULL;
        if (device || devices->count == 0)
            added = add_end(list, login, device, address, err);
        for (size_t j = 0; added && !device && j < devices->count; j++)
            added = add_end(list, login, devices->words[j], address, err);
    }
    lh_hostlist_free(&hosts);
    lh_hostlist_free(&addresses);
    return added;
}

bool lh_end_list_parse(const char *text, const char *devices, struct lh_end_list *list, struct lh_error *err)
{
    *list = (struct lh_end_list){0};
    struct lh_words device_names = {0};
    bool parsed = !devices || lh_hostlist_expand(devices, &device_names, err);
    for (size_t length; parsed && (length = lh_hostlist_next(&text)) > 0; text += length) {
        char *item = strndup(text, length);
        parsed = item ? add_item(list, item, &device_names, err) : lh_fail_memory(err);
        free(item);
    }
    lh_hostlist_free(&device_names);
    return parsed && (list->names.count > 0 || lh_fail(err, "name at least one", "there is no host in the list"));
}

void lh_end_list_free(struct lh_end_list *list)
{
    lh_hostlist_free(&list->names);
    free(list->ends);
    list->ends = NULL;
}
