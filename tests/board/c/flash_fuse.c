/* Linked into the example for QEMU, whose flash is a file that it changes with fwrite. If fuse.txt holds a
 * number at boot, the power goes once so many more bytes have been written: in the middle of a word, if need
 * be. */
#include <stdio.h>
#include <stdlib.h>

#define POWER_IS_CUT 77

size_t __real_fwrite(const void *data, size_t size, size_t count, FILE *file);
size_t __wrap_fwrite(const void *data, size_t size, size_t count, FILE *file);

size_t __wrap_fwrite(const void *data, size_t size, size_t count, FILE *file) {
    static enum { UNKNOWN, UNLIT, LIT } fuse;
    static unsigned long left;
    if (fuse == UNKNOWN) {
        FILE *setting = fopen("fuse.txt", "r");
        fuse = setting && fscanf(setting, "%lu", &left) == 1 ? LIT : UNLIT;
        if (setting) fclose(setting), remove("fuse.txt");
    }
    if (fuse == LIT && count > left) {
        __real_fwrite(data, size, left, file);
        fflush(file);
        _Exit(POWER_IS_CUT);
    }
    left -= count;
    return __real_fwrite(data, size, count, file);
}
