/* Replays the files of tests/traces on the C core, on the host or on a Cortex-M4F with semihosting.
 *
 *   replay FILE...   checks each command's output, and stops at the first that differs
 *   replay           runs commands from stdin, and ends each one's output with an empty line
 */
#include <stdio.h>
#include <string.h>

#include "text.h"

static char line[MAX_LINE + 1];

/* The next line, without its comment. */
static bool read_line(FILE *file) {
    if (!fgets(line, sizeof line, file)) return false;
    size_t size = strcspn(line, "#\n");
    while (size > 0 && line[size - 1] == ' ') size--;
    line[size] = '\0';
    return true;
}

static const char *run_line(void) {
    start_command(line);
    const char *name = word();
    if (!run_node_command(name) && !run_codec_command(name)) give_up("an unknown command");
    return output();
}

static bool differs(const char *path, long line_number, const char *expected, const char *got) {
    if (*got) got++;
    printf("%s:%ld: differs\n  expected: %s\n  got:      %.*s\n", path, line_number, expected,
           (int)strcspn(got, "\n"), got);
    return false;
}

static bool replay(const char *path, FILE *file) {
    start_command(line);
    const char *unmatched = output();
    long line_number = 0, commands = 0;
    while (read_line(file)) {
        line_number++;
        if (line[0] == '>') {
            const char *expected = line + 2;
            size_t size = strlen(expected);
            if (!*unmatched || strcspn(unmatched + 1, "\n") != size ||
                memcmp(unmatched + 1, expected, size) != 0)
                return differs(path, line_number, expected, unmatched);
            unmatched += size + 1;
        } else if (line[0]) {
            if (*unmatched) break;
            unmatched = run_line();
            commands++;
        }
    }
    if (*unmatched) return differs(path, line_number, "no more output", unmatched);
    printf("%s: %ld commands replayed\n", path, commands);
    return true;
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "r");
        if (!file) give_up("the file cannot be opened");
        bool same = replay(argv[i], file);
        fclose(file);
        if (!same) return 1;
    }
    while (argc == 1 && read_line(stdin)) {
        const char *said = run_line();
        if (*said) puts(said + 1);
        puts("");
        fflush(stdout);
    }
    return 0;
}
