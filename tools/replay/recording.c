#include "tools/replay/recording.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_stream(const char *path)
{
    struct stat status;
    return strcmp(path, "-") == 0 ? !isatty(STDIN_FILENO) : stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
}

static bool copy_all(FILE *from, FILE *to)
{
    char buffer[1 << 16];
    for (size_t count; (count = fread(buffer, 1, sizeof buffer, from)) > 0;)
        if (fwrite(buffer, 1, count, to) != count)
            return false;
    return !ferror(from) && fflush(to) == 0;
}

static bool keep_copy(struct lh_recording *recording, struct lh_error *err)
{
    FILE *from = strcmp(recording->path, "-") == 0 ? stdin : fopen(recording->path, "rb");
    recording->copy = from ? tmpfile() : NULL;
    bool copied = recording->copy && copy_all(from, recording->copy);
    int cause = errno;
    if (from && from != stdin)
        fclose(from);
    if (!copied)
        return lh_fail(err, "save the capture as a file, and give its name", "cannot keep a copy of %s in /tmp: %s",
                       recording->path, strerror(cause));
    return true;
}

/* A copy is read as standard input, so that no message names a file that the user never gave. */
static bool analyse(const struct lh_recording *recording, struct lh_source_options options,
                    const struct lh_observer *observer, struct lh_analysis *analysis, struct lh_error *err)
{
    const char *path = recording->copy ? "-" : recording->path;
    if (recording->copy && (dup2(fileno(recording->copy), STDIN_FILENO) < 0 || lseek(STDIN_FILENO, 0, SEEK_SET) < 0))
        return lh_fail(err, "save the capture as a file, and give its name", "cannot read the copy of %s: %s",
                       recording->path, strerror(errno));
    struct lh_source *source = lh_source_open_files(&path, 1, &options, err);
    bool read = source && lh_analysis_read(analysis, source, &(struct lh_analysis_options){.observer = observer}, err);
    lh_source_close(source);
    return read;
}

bool lh_recording_open(struct lh_recording *recording, const char *path, const struct lh_progress *progress,
                       struct lh_error *err)
{
    *recording = (struct lh_recording){.path = path, .progress = progress};
    if (is_stream(path) && !keep_copy(recording, err))
        return false;
    return analyse(recording, (struct lh_source_options){.progress = progress}, NULL, &recording->whole, err);
}

static bool same_hosts(const struct lh_traffic *one, const struct lh_traffic *other)
{
    return lh_address_equal(&one->source, &other->source) && lh_address_equal(&one->destination, &other->destination);
}

/* A part ranks its flows by their payload within it, so the chosen one is found again by its QP. */
static const struct lh_traffic *find_again(const struct lh_analysis *part, const struct lh_flow_report *flow)
{
    for (size_t i = 0; i < part->listed_flows; i++)
        if (part->flows[i].qpn == flow->qpn && same_hosts(&part->flows[i].traffic, &flow->traffic))
            return &part->flows[i].traffic;
    return NULL;
}

bool lh_recording_select(struct lh_recording *recording, const struct lh_selection *selection, struct lh_error *err)
{
    const struct lh_analysis *whole = &recording->whole;
    if (whole->listed_flows == 0)
        return true;
    recording->flow = &whole->flows[selection->flow];
    recording->traffic = selection->one_flow ? &recording->flow->traffic : &whole->groups[0];
    if (selection->from_ns == 0 && selection->to_ns == 0)
        return true;

    struct lh_analysis *part = &recording->part;
    struct lh_source_options options = {
        .progress = recording->progress, .from_ns = selection->from_ns, .to_ns = selection->to_ns};
    if (!analyse(recording, options, NULL, part, err))
        return false;
    if (selection->one_flow)
        recording->traffic = find_again(part, recording->flow);
    else
        recording->traffic = part->listed_groups > 0 ? &part->groups[0] : NULL;
    return true;
}

bool lh_recording_play(const struct lh_recording *recording, const struct lh_observer *observer, struct lh_error *err)
{
    struct lh_analysis again = {0};
    bool read = analyse(recording, (struct lh_source_options){.progress = recording->progress}, observer, &again, err);
    lh_analysis_free(&again);
    return read;
}

void lh_recording_close(struct lh_recording *recording)
{
    lh_analysis_free(&recording->part);
    lh_analysis_free(&recording->whole);
    if (recording->copy)
        fclose(recording->copy);
}
