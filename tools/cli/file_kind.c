#include "tools/cli/file_kind.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "advisors/doctor/mlxconfig.h"
#include "advisors/perftest/reader.h"
#include "capture/source/format.h"
#include "capture/source/unpack.h"
#include "core/base/text_file.h"
#include "core/engine/key.h"

enum { SAMPLE_BYTES = 64 << 10 };

const char *lh_file_kind_name(enum lh_file_kind kind)
{
    static const char *const names[] = {
        [LH_FILE_NOTHING] = "empty",
        [LH_FILE_TEXT] = "text",
        [LH_FILE_RESULT] = "a result in JSON",
        [LH_FILE_CSV] = "CSV",
        [LH_FILE_PROMETHEUS] = "Prometheus gauges",
        [LH_FILE_HTML] = "HTML",
        [LH_FILE_CAPTURE] = "a capture",
        [LH_FILE_OTHER_JSON] = "another program's JSON",
        [LH_FILE_TOOL_OUTPUT] = "output that explain or doctor reads",
        [LH_FILE_KEY] = "a key",
        [LH_FILE_SCRIPT] = "a script",
        [LH_FILE_COMPRESSED] = "a compressed file",
        [LH_FILE_BINARY] = "binary data",
        [LH_FILE_DISK] = "a disk",
    };
    return names[kind];
}

static bool starts_with(const char *text, const char *start)
{
    return strncasecmp(text, start, strlen(start)) == 0;
}

/* Ours may open with a comment that says that the figures are simulated, and may have no gauge after it. */
static bool is_prometheus(const char *text)
{
    return text[0] == '#' && (starts_with(text, "# Simulated: ") || strstr(text, "# TYPE "));
}

/* A header of names and commas, where a sentence has spaces. An empty table of simulated figures has one name. */
static bool is_csv(const char *text)
{
    size_t length = strcspn(text, " \n");
    return (text[length] != ' ' && memchr(text, ',', length)) || strcmp(text, "simulated\n") == 0;
}

/* Our own report can quote the lines that it explains. */
static bool is_our_report(const char *text)
{
    return strstr(text, "\nEvidence  ") || strstr(text, "\nTry       ") || strstr(text, "\nWhy       ");
}

/* It overwrites `text`. */
static bool is_tool_output(char *text)
{
    struct lh_error ignored;
    struct lh_firmwares firmwares;
    if (lh_mlxconfig_parse(text, &firmwares, &ignored) && firmwares.count > 0)
        return true;
    struct lh_perftest_output output;
    if (!lh_perftest_read(text, &(struct lh_perftest_hints){0}, &output, &ignored))
        return false;
    lh_perftest_output_free(&output);
    return true;
}

static enum lh_file_kind kind_of_text(char *text)
{
    text += strspn(text, " \t\n");
    if (*text == '\0')
        return LH_FILE_NOTHING;
    if (starts_with(text, "<!DOCTYPE html") || starts_with(text, "<html"))
        return LH_FILE_HTML;
    if (*text == '{')
        return strstr(text, "\"schema\"") && strstr(text, "\"command\"") ? LH_FILE_RESULT : LH_FILE_OTHER_JSON;
    if (starts_with(text, "#!"))
        return LH_FILE_SCRIPT;
    if (starts_with(text, "-----BEGIN ") || lh_key_text_is_ours(text))
        return LH_FILE_KEY;
    if (is_prometheus(text))
        return LH_FILE_PROMETHEUS;
    if (is_csv(text))
        return LH_FILE_CSV;
    return !is_our_report(text) && is_tool_output(text) ? LH_FILE_TOOL_OUTPUT : LH_FILE_TEXT;
}

/* LH_FILE_TEXT for text of any kind. */
static enum lh_file_kind kind_of_bytes(const uint8_t *bytes, size_t size_bytes)
{
    if (size_bytes >= LH_FORMAT_MAGIC_BYTES && (lh_is_pcap(bytes) || lh_is_pcapng(bytes)))
        return LH_FILE_CAPTURE;
    if (lh_is_compressed((struct lh_cursor){bytes, size_bytes}))
        return LH_FILE_COMPRESSED;
    /* UTF-16 has NULs too; longhaul reads it and never writes it. */
    return memchr(bytes, '\0', size_bytes) ? LH_FILE_BINARY : LH_FILE_TEXT;
}

static bool read_start(const char *path, uint8_t sample[SAMPLE_BYTES], size_t *size_bytes, struct lh_error *err)
{
    FILE *file = fopen(path, "rbe");
    *size_bytes = file ? fread(sample, 1, SAMPLE_BYTES, file) : 0;
    bool whole = (file && !ferror(file)) || lh_fail(err, "give the output another name, or remove that file first",
                                                    "cannot read %s to see what it holds: %s", path, strerror(errno));
    if (file)
        fclose(file);
    return whole;
}

bool lh_file_kind_of(const char *path, enum lh_file_kind *kind, struct lh_error *err)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    *kind = exists && S_ISBLK(status.st_mode) ? LH_FILE_DISK : LH_FILE_NOTHING;
    if (!exists || !S_ISREG(status.st_mode) || status.st_size == 0)
        return true;
    uint8_t sample[SAMPLE_BYTES];
    size_t size_bytes;
    if (!read_start(path, sample, &size_bytes, err))
        return false;
    *kind = kind_of_bytes(sample, size_bytes);
    if (*kind != LH_FILE_TEXT)
        return true;
    char *text = lh_text_clean(sample, size_bytes, err);
    if (!text)
        return false;
    *kind = kind_of_text(text);
    free(text);
    return true;
}

bool lh_file_is_output_of(const char *path, const char *command)
{
    struct lh_error ignored;
    enum lh_file_kind kind;
    if (!lh_file_kind_of(path, &kind, &ignored) || (kind != LH_FILE_RESULT && kind != LH_FILE_TEXT))
        return false;
    char *text = lh_text_file_read(path, &ignored);
    json_t *result = text ? json_loads(text, 0, NULL) : NULL;
    const char *writer = json_string_value(json_object_get(result, "command"));
    bool ours = writer ? strcmp(writer, command) == 0 : text && is_our_report(text);
    json_decref(result);
    free(text);
    return ours;
}
