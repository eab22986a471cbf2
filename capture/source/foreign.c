#include "capture/source/foreign.h"

#include <string.h>

#include "core/base/numbers.h"

#define CONVERT "convert it: editcap -F pcapng FILE new.pcapng"
#define EXTRACT "extract it, and name the capture inside"
#define GIVE_CAPTURE "name a pcap or pcapng file, such as tcpdump -w writes"
#define SAVE_BINARY "save the packets themselves, with tcpdump -w FILE or Wireshark's Save As"
#define PIPE_FROM(program) "decompress it on the way: " program " -dc FILE | longhaul analyze -"
#define MARK(text) text, sizeof(text) - 1

enum { IN_TEXT = -1 };

/* The first row that fits is taken. */
static const struct kind {
    int at; /* the offset of the mark, or anywhere in a text */
    const char *mark;
    size_t mark_bytes;
    const char *what, *remedy;
} kinds[] = {
    {0, MARK("\3757zXZ"), "compressed with xz", PIPE_FROM("xz")},
    {0, MARK("BZh"), "compressed with bzip2", PIPE_FROM("bzip2")},
    {0, MARK("\x04\x22\x4d\x18"), "compressed with lz4", PIPE_FROM("lz4")},
    {0, MARK("\x1f\x8b"), "compressed twice", PIPE_FROM("gzip")},
    {0, MARK("\x28\xb5\x2f\xfd"), "compressed twice", "decompress it once, and name the result"},
    {0, MARK("PK\3\4"), "a zip archive", EXTRACT},
    {0, MARK("7z\xbc\xaf"), "a 7-Zip archive", EXTRACT},
    {0, MARK("Rar!"), "a RAR archive", EXTRACT},
    {257, MARK("ustar"), "a tar archive", EXTRACT},
    {0, MARK("snoop\0"), "a snoop capture", CONVERT},
    {0, MARK("GMBU"), "a Network Monitor capture", CONVERT},
    {0, MARK("TRSNIFF data"), "a Sniffer capture", CONVERT},
    {0, MARK("XCP\0"), "a Sniffer capture", CONVERT},
    {0, MARK("\177ver"), "an OmniPeek capture", CONVERT},
    {0, MARK("\177ELF"), "a program", GIVE_CAPTURE},
    {0, MARK("%PDF"), "a PDF document", GIVE_CAPTURE},
    {0, MARK("\x89PNG"), "a PNG image", SAVE_BINARY},
    {0, MARK("\xff\xd8\xff"), "a JPEG image", SAVE_BINARY},
    {0, MARK("\xff\xfe"), "UTF-16 text, as PowerShell's > writes", SAVE_BINARY},
    {IN_TEXT, MARK("git-lfs"), "a Git LFS pointer", "fetch the file itself: git lfs pull"},
    {IN_TEXT, MARK("#bytes"), "perftest's output", "read it with: longhaul explain FILE"},
    {IN_TEXT, MARK("BW Test"), "perftest's output", "read it with: longhaul explain FILE"},
    {IN_TEXT, MARK("Latency Test"), "perftest's output", "read it with: longhaul explain FILE"},
    {IN_TEXT, MARK("Next Boot"), "mlxconfig's output", "read it with: longhaul doctor --mlxconfig FILE"},
    {IN_TEXT, MARK("<html"), "a web page", "download the raw file, not the page that shows it"},
    {IN_TEXT, MARK(", length "), "the text that tcpdump prints", SAVE_BINARY},
    {IN_TEXT, MARK("bytes on wire"), "text exported from Wireshark", SAVE_BINARY},
    {IN_TEXT, MARK("\"No.\","), "a table exported from Wireshark", SAVE_BINARY},
    {0, MARK("{"), "JSON", GIVE_CAPTURE},
    {IN_TEXT, MARK(""), "text", GIVE_CAPTURE},
    {8, MARK("\x15"), "InfiniBand in a bare ERF file", CONVERT},
};

static bool is_text(struct lh_cursor start)
{
    for (size_t i = 0; i < start.left; i++)
        if (start.at[i] < ' ' && (start.at[i] == 0 || !strchr("\t\n\r\f\b\033", start.at[i])))
            return false;
    return true;
}

static bool fits(const struct kind *kind, struct lh_cursor start)
{
    if (kind->at == IN_TEXT)
        return is_text(start) && memmem(start.at, start.left, kind->mark, kind->mark_bytes);
    const uint8_t *p = lh_cursor_peek(&start, (size_t)kind->at + kind->mark_bytes);
    return p && memcmp(p + kind->at, kind->mark, kind->mark_bytes) == 0;
}

void lh_foreign_explain(const char *name, struct lh_cursor start, struct lh_error *err)
{
    start.left = LH_MIN(start.left, LH_FOREIGN_SAMPLE_BYTES);
    for (size_t i = 0; i < LH_COUNT_OF(kinds); i++) {
        if (fits(&kinds[i], start)) {
            lh_error_set(err, kinds[i].remedy, "%s is not a pcap or pcapng capture: it seems to be %s", name,
                         kinds[i].what);
            return;
        }
    }
    lh_error_set(err, "if Wireshark opens it, " CONVERT,
                 "%s is not a pcap or pcapng capture: it is binary data of a kind that is not known", name);
}
