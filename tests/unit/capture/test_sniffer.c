/*
 * Live capture on an RDMA device. The functions below take the place of libpcap's, and behave as its pcap-rdmasniff.c
 * does: there is no socket, a read waits on the completion channel and takes EAGAIN for a failure, and the count of
 * drops is always 0. Filters are libpcap's own.
 */
#include <errno.h>
#include <pcap/pcap.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include "capture/live/recorder.h"
#include "check.h"
#include "frames.h"
#include "reading.h"

static struct {
    int channel[2];
    bool has_event, broken;
    size_t completions;
    struct bytes frame;
} nic;

pcap_t *pcap_create(const char *name, char *cause) /* NOLINT(readability-non-const-parameter) */
{
    (void)name, (void)cause;
    return pcap_open_dead(DLT_EN10MB, LH_LIVE_SNAP_BYTES);
}

int pcap_activate(pcap_t *pcap)
{
    (void)pcap;
    return 0;
}

int pcap_fileno(pcap_t *pcap)
{
    (void)pcap;
    return -1;
}

int pcap_get_selectable_fd(pcap_t *pcap)
{
    (void)pcap;
    return nic.channel[0];
}

int pcap_setnonblock(pcap_t *pcap, int nonblock, char *cause)
{
    (void)pcap, (void)nonblock;
    snprintf(cause, PCAP_ERRBUF_SIZE, "F_GETFL: Bad file descriptor");
    return PCAP_ERROR;
}

int pcap_stats(pcap_t *pcap, struct pcap_stat *counts)
{
    (void)pcap;
    *counts = (struct pcap_stat){0};
    return 0;
}

int pcap_next_ex(pcap_t *pcap, struct pcap_pkthdr **header, const u_char **bytes)
{
    static struct pcap_pkthdr last;
    (void)pcap;
    if (nic.broken) {
        errno = EIO;
        return PCAP_ERROR;
    }
    if (!nic.has_event && read(nic.channel[0], &(char){0}, 1) < 0)
        return PCAP_ERROR;
    nic.has_event = nic.completions > 0;
    if (!nic.has_event)
        return 0;
    nic.completions--;
    last = (struct pcap_pkthdr){.caplen = (uint32_t)nic.frame.count, .len = ROCE_ETHERNET_WIRE_BYTES};
    gettimeofday(&last.ts, NULL);
    *header = &last;
    *bytes = nic.frame.at;
    return 1;
}

static int plug_in(void **state)
{
    (void)state;
    nic.has_event = nic.broken = false;
    nic.frame = bytes_of_hex(ROCE_ETHERNET);
    alarm(60); /* a read that waits for ever ends the test */
    return pipe(nic.channel);
}

static int pull_out(void **state)
{
    (void)state;
    bytes_free(&nic.frame);
    return close(nic.channel[0]) | close(nic.channel[1]);
}

static void receive(size_t frames)
{
    nic.completions = frames;
    assert_int_equal(write(nic.channel[1], "", 1), 1);
}

static bool capture(const char *filter, struct lh_source_totals *totals, struct lh_error *err)
{
    const struct lh_live_options live = {.interface = "mlx5_0", .filter = filter, .duration_ns = 200 * LH_NS_PER_MS};
    struct lh_source *source = lh_live_open(&live, &(struct lh_source_options){0}, err);
    assert_non_null(source);
    bool going;
    for (struct lh_batch batch; (going = lh_source_next(source, &batch, err)) && batch.count > 0;)
        continue;
    *totals = *lh_source_totals(source);
    lh_source_close(source);
    return going;
}

TEST(frames_are_read_the_capture_ends_in_silence_and_drops_are_unknown)
{
    struct lh_source_totals totals;
    receive(100);
    assert_true(capture("udp port 4791", &totals, &(struct lh_error){0}));
    assert_int_equal(totals.rdma_packets, 100);
    assert_int_equal(totals.truncated_files, 0);
    assert_false(totals.drops_known);
}

TEST(endless_traffic_that_the_filter_rejects_does_not_hold_the_capture)
{
    struct lh_source_totals totals;
    receive(SIZE_MAX);
    assert_true(capture("tcp", &totals, &(struct lh_error){0}));
    assert_int_equal(totals.packets, 0);
}

TEST(a_real_failure_is_named)
{
    struct lh_error err;
    nic.broken = true;
    assert_false(capture(NULL, &(struct lh_source_totals){0}, &err));
    assert_string_equal(err.cause, "the capture on mlx5_0 broke off: Input/output error");
}

TEST(a_recording_replaces_an_old_file_only_if_it_is_kept)
{
    struct bytes old = bytes_of_hex("00");
    const struct lh_live_options live = {.interface = "mlx5_0", .write_path = scratch_file(old)};
    bytes_free(&old);
    for (int keep = 0; keep <= 1; keep++) {
        struct lh_error err;
        struct lh_recorder *recorder = lh_recorder_start(&live, &err);
        assert_true(recorder && lh_recorder_finish(recorder, keep, &(struct lh_source_totals){0}, &err));
        struct stat file;
        assert_int_equal(stat(live.write_path, &file), 0);
        assert_int_equal(file.st_size, keep ? sizeof(struct pcap_file_header) : 1);
    }
}

int main(void)
{
#define WITH_NIC(test) cmocka_unit_test_setup_teardown(test, plug_in, pull_out)
    const struct CMUnitTest tests[] = {
        WITH_NIC(frames_are_read_the_capture_ends_in_silence_and_drops_are_unknown),
        WITH_NIC(endless_traffic_that_the_filter_rejects_does_not_hold_the_capture),
        WITH_NIC(a_real_failure_is_named),
        WITH_NIC(a_recording_replaces_an_old_file_only_if_it_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
