/* Preloaded into a process, this records what a disk has promised to keep: each file as of its last fsync,
 * and each folder's names as of the folder's own. disk.py rebuilds the files from that record.
 *
 *   DISK_RECORD    the folder for the record: INODE.data, INODE.names and INODE.pin
 *   DISK_CUT_AT    the process dies on entering its sync of this number, counted from 1
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static void require(int ok, const char *what) {
    if (!ok) {
        perror(what);
        abort();
    }
}

static char *record_path(char *path, ino_t inode, const char *kind) {
    snprintf(path, PATH_MAX, "%s/%ju.%s", getenv("DISK_RECORD"), (uintmax_t)inode, kind);
    return path;
}

/* A hard link keeps the inode's number from being given to another file. */
static void pin(int folder, const char *name, ino_t inode) {
    char path[PATH_MAX];
    int failed = linkat(folder, name, AT_FDCWD, record_path(path, inode, "pin"), AT_SYMLINK_FOLLOW);
    require(!failed || errno == EEXIST, "pin");
}

static void write_names(const char *self, int out) {
    DIR *folder = opendir(self);
    require(folder != NULL, "opendir");
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_type == DT_REG) pin(dirfd(folder), entry->d_name, entry->d_ino);
        if (entry->d_type == DT_REG || entry->d_type == DT_DIR)
            dprintf(out, "%c %ju %s\n", entry->d_type == DT_DIR ? 'd' : 'f', (uintmax_t)entry->d_ino, entry->d_name);
    }
    closedir(folder);
}

static void write_data(const char *self, int fd, off_t size, int out) {
    /* Closing a second descriptor would drop SQLite's locks, so only a write-only file is opened again. */
    int in = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY ? open(self, O_RDONLY) : fd;
    for (off_t at = 0; at < size;) require(sendfile(out, in, &at, (size_t)(size - at)) > 0, "sendfile");
    if (in != fd) close(in);
}

int fsync(int fd) {
    static long syncs;
    const char *cut_at = getenv("DISK_CUT_AT");
    if (cut_at && ++syncs == atol(cut_at)) raise(SIGKILL);

    struct stat file;
    char self[32], draft[PATH_MAX], final[PATH_MAX];
    if (fstat(fd, &file)) return -1;
    snprintf(self, sizeof self, "/proc/self/fd/%d", fd);
    int out = open(record_path(draft, file.st_ino, "draft"), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    require(out >= 0, "open");
    if (S_ISDIR(file.st_mode)) {
        write_names(self, out);
    } else {
        pin(AT_FDCWD, self, file.st_ino);
        write_data(self, fd, file.st_size, out);
    }
    close(out);
    return rename(draft, record_path(final, file.st_ino, S_ISDIR(file.st_mode) ? "names" : "data"));
}

int fdatasync(int fd) { return fsync(fd); }
