/* Quantities and pasted text. Whatever is read must be finite, and must read the same when it is written back. */
#include <stdlib.h>

#include "core/base/numbers.h"
#include "core/base/shell.h"
#include "core/base/text_file.h"
#include "core/base/units.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct lh_error err;
    char *text = lh_text_clean(data, size, &err);
    if (!text)
        return 0;
    lh_shell_word(text, "WORD");
    for (enum lh_unit unit = LH_UNIT_COUNT; unit <= LH_UNIT_FRACTION; unit++) {
        double value = 0;
        double again = 0;
        if (!lh_unit_parse_within(text, unit, 0, 1e15, &value, &err))
            continue;
        lh_format(value, unit);
        if (!lh_unit_parse(lh_format_argument(value, unit).text, unit, &again, &err) ||
            !(fabs(again - value) <= 1e-3 * value + 1e-300))
            abort();
    }
    free(text);
    return 0;
}
