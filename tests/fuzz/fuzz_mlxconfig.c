#include <stdint.h>
#include <stdlib.h>

#include "advisors/doctor/firmware.h"
#include "core/base/text_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct lh_path path = {.rate_bps = 40e9, .rtt_ns = 5 * LH_NS_PER_MS, .mtu = 1024};
    struct lh_error err;
    struct lh_firmwares firmwares;
    struct lh_findings findings = {0};
    char *text = lh_text_clean(data, size, &err);
    if (text && lh_mlxconfig_parse(text, &firmwares, &err))
        for (size_t i = 0; i < firmwares.count; i++)
            lh_doctor_firmware(&firmwares.items[i], &path, LH_APP_NONE, &findings);
    lh_findings_free(&findings);
    free(text);
    return 0;
}
