/* The floor of a gather over shared memory: a library with a plain loop, which checks nothing. */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

/* Shared as an owner's memory is, so that its pages have the same size. */
void *map_shared(size_t bytes) {
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

void gather(char *destination, const char *table, const int64_t *rows, size_t count, size_t row_bytes) {
    for (size_t i = 0; i < count; i++) {
        memcpy(destination + i * row_bytes, table + rows[i] * row_bytes, row_bytes);
    }
}
