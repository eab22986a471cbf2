#include "core/host/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/host/sysfs.h"

/* The number after `key` on the first line that holds it: 0 if there is none after it, and -1 if no line does. */
static long find_in(uint32_t pid, const char *name, const char *key)
{
    FILE *file = fopen(lh_file_path("/proc/%u/%s", pid, name).text, "re");
    if (!file)
        return -1;
    char line[PATH_MAX];
    const char *found = NULL;
    while (!found && fgets(line, sizeof line, file))
        found = strstr(line, key);
    fclose(file);
    return found ? strtol(found + strlen(key), NULL, 10) : -1;
}

static void read_command_line(struct lh_process *process)
{
    FILE *file = fopen(lh_file_path("/proc/%u/cmdline", process->pid).text, "re");
    if (!file)
        return;
    char *line = process->command_line;
    size_t length = fread(line, 1, sizeof process->command_line, file);
    fclose(file);
    length = length < sizeof process->command_line ? length : 0;
    for (size_t i = 0; i + 1 < length; i++)
        line[i] = (char)(line[i] ? line[i] : ' ');
    line[length] = '\0';
}

struct lh_process lh_process_of(uint32_t thread)
{
    long pid = find_in(thread, "status", "Tgid:\t");
    if (pid <= 0 || (find_in(thread, "status", "State:\tZ") >= 0 && find_in(thread, "status", "Threads:\t") <= 1))
        return (struct lh_process){0};
    struct lh_process process = {.pid = (uint32_t)pid,
                                 .pinned_bytes = 1024 * (double)find_in(thread, "status", "VmPin:")};
    lh_sysfs_text(lh_file_path("/proc/%u", process.pid).text, "comm", process.name, sizeof process.name);
    read_command_line(&process);
    return process;
}

bool lh_process_maps(uint32_t pid, const char *name)
{
    return find_in(pid, "maps", name) >= 0;
}

void lh_process_sockets(uint32_t pid, void (*take)(uint32_t inode, void *), void *context)
{
    static const char prefix[] = "socket:[";
    struct lh_file_path folder = lh_file_path("/proc/%u/fd", pid);
    struct lh_listing listing = lh_listing_read(folder.text);
    for (size_t i = 0; i < listing.count; i++) {
        char target[32];
        if (lh_sysfs_link_name(folder.text, listing.entries[i]->d_name, target, sizeof target) &&
            strncmp(target, prefix, strlen(prefix)) == 0)
            take((uint32_t)strtoul(target + strlen(prefix), NULL, 10), context);
    }
    lh_listing_free(&listing);
}
