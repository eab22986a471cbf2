/* boosted_traffic random|unfenced FIRST_SEED COUNT | stream NOTICE MESSAGES | case NAME...: see modes.h. For the lab.
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "modes.h"

int main(int argc, char **argv)
{
    if (argc == 4 && (strcmp(argv[1], "random") == 0 || strcmp(argv[1], "unfenced") == 0)) {
        for (uint64_t i = 0; i < strtoull(argv[3], NULL, 10); i++)
            run_random_programs(strtoull(argv[2], NULL, 10) + i, strcmp(argv[1], "random") == 0);
    } else if (argc == 4 && strcmp(argv[1], "stream") == 0) {
        run_stream(argv[2], (uint32_t)strtoul(argv[3], NULL, 10));
    } else if (argc > 2 && strcmp(argv[1], "case") == 0) {
        for (int i = 2; i < argc; i++)
            run_case(argv[i]);
    } else {
        errx(2, "usage: boosted_traffic random|unfenced FIRST_SEED COUNT | stream NOTICE MESSAGES | case NAME...");
    }
    return 0;
}
