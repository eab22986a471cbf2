#include "support/memory_file.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { DESCRIPTOR = 200 }; /* as in MEMORY_FILE */

const char *memory_file(const void *bytes, size_t size_bytes)
{
    int fd = memfd_create("test", MFD_CLOEXEC);
    if (fd < 0 || (size_bytes > 0 && write(fd, bytes, size_bytes) != (ssize_t)size_bytes) || dup2(fd, DESCRIPTOR) < 0)
        abort();
    close(fd);
    return MEMORY_FILE;
}
