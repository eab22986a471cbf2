#include "advisors/doctor/mlxconfig.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"

const char *const lh_firmware_setting_names[LH_FIRMWARE_SETTING_COUNT] = {
    [LH_FIRMWARE_LOG_PSN_WINDOW] = "LOG_TX_PSN_WINDOW",
    [LH_FIRMWARE_LOG_OUTSTANDING_WQE] = "LOG_MAX_OUTSTANDING_WQE",
    [LH_FIRMWARE_LOG_OUTSTANDING_READ] = "LOG_MAX_OUTSTANDING_READ_ATOMIC",
    [LH_FIRMWARE_SELECTIVE_REPEAT] = "RDMA_SELECTIVE_REPEAT_EN",
    [LH_FIRMWARE_CC_PRIORITIES_1] = "ROCE_CC_PRIO_MASK_P1",
    [LH_FIRMWARE_CC_PRIORITIES_2] = "ROCE_CC_PRIO_MASK_P2",
    [LH_FIRMWARE_RPG_TIME_RESET_1] = "RPG_TIME_RESET_P1",
    [LH_FIRMWARE_RPG_TIME_RESET_2] = "RPG_TIME_RESET_P2",
    [LH_FIRMWARE_RPG_MIN_DEC_FAC_1] = "RPG_MIN_DEC_FAC_P1",
    [LH_FIRMWARE_RPG_MIN_DEC_FAC_2] = "RPG_MIN_DEC_FAC_P2",
    [LH_FIRMWARE_CLAMP_TGT_RATE_1] = "CLAMP_TGT_RATE_P1",
    [LH_FIRMWARE_CLAMP_TGT_RATE_2] = "CLAMP_TGT_RATE_P2",
    [LH_FIRMWARE_ADAPTIVE_RESEND] = "roce_adp_retrans_en",
    [LH_FIRMWARE_TX_WINDOW] = "roce_tx_window_en",
    [LH_FIRMWARE_SLOW_RESTART] = "roce_slow_restart_en",
    [LH_FIRMWARE_SLOW_RESTART_IDLE] = "roce_slow_restart_idle_en",
    [LH_FIRMWARE_SELECTIVE_REPEAT_FORCED] = "selective_repeat_forced_en",
    [LH_FIRMWARE_NO_TIMEOUT_FLOOR] = "min_ack_timeout_limit_disabled",
};

static const char query[] = "give it the whole output of: sudo mlxconfig -d DEVICE -e query";

enum column { FACTORY, RUNNING, NEXT_BOOT, COLUMNS };

struct reader {
    struct lh_firmwares *firmwares;
    size_t column_count; /* 0 until a heading is seen */
    enum column columns[COLUMNS];
    bool recognised;
};

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, " \t");
}

/* What follows `prefix` in `line`, or NULL. */
static const char *after(const char *line, const char *prefix)
{
    return strncmp(line, prefix, strlen(prefix)) == 0 ? skip_blanks(line + strlen(prefix)) : NULL;
}

static struct lh_firmware *add_device(struct reader *reader, struct lh_error *err)
{
    if (reader->firmwares->count == LH_FIRMWARES_MAX) {
        lh_error_set(err, "query one device with -d", "there are more than the limit of %d devices", LH_FIRMWARES_MAX);
        return NULL;
    }
    struct lh_firmware *firmware = &reader->firmwares->items[reader->firmwares->count++];
    *firmware = (struct lh_firmware){0};
    for (size_t i = 0; i < LH_FIRMWARE_SETTING_COUNT; i++)
        firmware->values[i] =
            (struct lh_firmware_value){.factory = LH_UNKNOWN, .running = LH_UNKNOWN, .next_boot = LH_UNKNOWN};
    return firmware;
}

static struct lh_firmware *last_device(struct reader *reader, struct lh_error *err)
{
    size_t count = reader->firmwares->count;
    return count > 0 ? &reader->firmwares->items[count - 1] : add_device(reader, err);
}

/* Consumes "12", "0x0000000c" or "True(1)". A long value runs into the next, so a bracket ends one as a blank does. */
static bool take_value(const char **at, double *value)
{
    const char *start = *at;
    size_t name_length = strcspn(start, " \t(|");
    bool named = start[name_length] == '(';
    const char *digits = named ? start + name_length + 1 : start;
    if (!isdigit((unsigned char)*digits))
        return false;
    char *end = NULL;
    unsigned long long number = strtoull(digits, &end, digits[0] == '0' && digits[1] == 'x' ? 16 : 10);
    if (number > UINT32_MAX || (named ? *end != ')' : !strchr(" \t|", *end)))
        return false;
    *value = (double)number;
    *at = end + named;
    *at += strspn(*at, " \t|");
    return true;
}

static bool read_values(const struct reader *reader, size_t setting, const char *at, struct lh_firmware_value *value,
                        struct lh_error *err)
{
    const char *name = lh_firmware_setting_names[setting];
    double found[COLUMNS];
    size_t count = 0;
    for (at += strspn(at, " \t|"); *at; count++)
        if (count == COLUMNS || !take_value(&at, &found[count]))
            return lh_fail(err, query, "cannot read '%.40s' as a value of %s", at, name);

    /* With no heading: -e prints all three columns, and a plain query only the last. */
    static const enum column all[] = {FACTORY, RUNNING, NEXT_BOOT};
    const enum column *columns = count == COLUMNS ? all : &all[NEXT_BOOT];
    size_t expected = count == 1 ? 1 : COLUMNS;
    if (setting >= LH_FIRMWARE_ADAPTIVE_RESEND) {
        columns = &all[RUNNING];
        expected = 1;
    } else if (reader->column_count > 0) {
        columns = reader->columns;
        expected = reader->column_count;
    }
    if (count != expected)
        return lh_fail(err, query, "%s should have %zu values, and has %zu", name, expected, count);
    double *members[] = {&value->factory, &value->running, &value->next_boot};
    for (size_t i = 0; i < count; i++)
        *members[columns[i]] = found[i];
    value->present = true;
    return true;
}

static bool read_row(struct reader *reader, const char *line, struct lh_error *err)
{
    line += strspn(line, "*| \t");
    if (after(line, "RO ") || after(line, "RO\t"))
        line = skip_blanks(line + 2);
    size_t length = strcspn(line, " \t|");
    for (size_t setting = 0; setting < LH_FIRMWARE_SETTING_COUNT; setting++) {
        const char *name = lh_firmware_setting_names[setting];
        if (length != strlen(name) || strncmp(line, name, length) != 0)
            continue;
        reader->recognised = true;
        struct lh_firmware *firmware = last_device(reader, err);
        /* grep leaves nothing between one device's rows and the next one's. */
        if (firmware && firmware->values[setting].present)
            firmware = add_device(reader, err);
        return firmware && read_values(reader, setting, line + length, &firmware->values[setting], err);
    }
    return true;
}

static bool read_heading(struct reader *reader, const char *titles, struct lh_error *err)
{
    static const char *const names[COLUMNS] = {"Default", "Current", "Next"};
    if (strstr(titles, "New"))
        return lh_fail(err, query, "this is the output of mlxconfig set, which shows no running value");
    reader->recognised = true;
    reader->column_count = 0;
    for (enum column column = FACTORY; column < COLUMNS; column++)
        if (strstr(titles, names[column]))
            reader->columns[reader->column_count++] = column;
    return last_device(reader, err) != NULL;
}

/* Skips what pdsh, mpirun, srun, grep and logs put in front: "node1: ", "[1,0]<stdout>:", "17:". */
static const char *skip_prefix(const char *line)
{
    static const char *const starts[] = {
        "Device #", "Device type:", "Device:", "PCI device:", "Configurations:", "Description:"};
    for (;;) {
        line += strspn(line, "> \t");
        for (size_t i = 0; i < LH_COUNT_OF(starts); i++)
            if (after(line, starts[i]))
                return line;
        size_t length = strcspn(line, ":] \t");
        if (line[length] != ':' && line[length] != ']')
            return line;
        line += length + 1;
    }
}

static bool read_line(struct reader *reader, const char *line, struct lh_error *err)
{
    line = skip_prefix(line);
    if (after(line, "Device #")) {
        reader->column_count = 0;
        return add_device(reader, err) != NULL;
    }
    const char *titles = after(line, "Configurations:");
    if (titles)
        return read_heading(reader, titles, err);
    const char *type = after(line, "Device type:");
    const char *device = after(line, "Device:") ? after(line, "Device:") : after(line, "PCI device:");
    if (!type && !device)
        return read_row(reader, line, err);
    struct lh_firmware *firmware = last_device(reader, err);
    if (firmware && type)
        snprintf(firmware->type, sizeof firmware->type, "%s", type);
    else if (firmware)
        snprintf(firmware->device, sizeof firmware->device, "%s", device);
    return firmware != NULL;
}

bool lh_mlxconfig_parse(const char *text, struct lh_firmwares *firmwares, struct lh_error *err)
{
    struct reader reader = {.firmwares = firmwares};
    firmwares->count = 0;
    for (size_t number = 1; *text; number++) {
        text += strspn(text, " \t");
        size_t length = strcspn(text, "\n");
        size_t kept = length;
        while (kept > 0 && isspace((unsigned char)text[kept - 1]))
            kept--;
        char line[1024];
        snprintf(line, sizeof line, "%.*s", (int)LH_MIN(kept, sizeof line), text);
        if (!read_line(&reader, line, err)) {
            lh_error_prefix(err, "line %zu", number);
            return false;
        }
        text += length + (text[length] == '\n');
    }
    return reader.recognised ||
           lh_fail(err, query, "this is not the output of mlxconfig query, or of mlxreg --reg_name ROCE_ACCL --get");
}
