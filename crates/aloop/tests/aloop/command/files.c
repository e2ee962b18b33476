// Uses WASI as C programs do. It is given the folder /data, and "one\ntwo\n" on standard input.
#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define FAILS(call, code) assert((call) == -1 && errno == (code))

static void files(void) {
    char buffer[64] = {0};
    FILE *copy = fopen("/data/copy", "w");
    while (fgets(buffer, sizeof buffer, stdin)) fputs(buffer, copy);
    assert(ftell(copy) == 8 && fclose(copy) == 0);
    copy = fopen("/data/copy", "a");
    assert(fputs("three\nfour\n", copy) >= 0 && fclose(copy) == 0);

    int fd = open("/data/copy", O_RDWR);
    assert(pwrite(fd, "T", 1, 4) == 1 && ftruncate(fd, 14) == 0 && fsync(fd) == 0 && fdatasync(fd) == 0);
    assert(lseek(fd, -6, SEEK_END) == 8 && read(fd, buffer, sizeof buffer) == 6 && !memcmp(buffer, "three\n", 6));
    assert(posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM) == 0 && !isatty(fd));
    assert(fcntl(fd, F_SETFL, O_APPEND) == 0 && fcntl(fd, F_GETFL) == (O_RDWR | O_APPEND));
    struct timespec times[2] = {{1, 0}, {2, 0}};
    struct stat status;
    assert(futimens(fd, times) == 0 && fstat(fd, &status) == 0 && status.st_mtime == 2 && status.st_size == 14);
    struct pollfd ready = {fd, POLLIN | POLLOUT, 0};
    assert(poll(&ready, 1, 1000) == 1 && close(fd) == 0);
    FAILS(close(fd), EBADF);

    assert(rename("/data/copy", "/data/kept") == 0 && access("/data/kept", R_OK | W_OK) == 0);
    FAILS(open("/data/copy", O_RDONLY), ENOENT);
    FAILS(open("/data/kept", O_WRONLY | O_CREAT | O_EXCL, 0666), EEXIST);
    FAILS(write(open("/data/kept", O_RDONLY), "x", 1), EBADF);
}

static void folders(void) {
    char path[300];
    assert(mkdir("/data/many", 0777) == 0);
    for (int index = 0; index < 300; index++) {
        sprintf(path, "/data/many/a rather long name, so that they need several buffers %d", index);
        assert(close(creat(path, 0666)) == 0);
    }
    FAILS(rmdir("/data/many"), ENOTEMPTY);
    DIR *folder = opendir("/data/many");
    static char names[300][100];
    int count = 0;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_type == DT_REG) strcpy(names[count++], entry->d_name);
    assert(count == 300);
    while (count--) assert(unlinkat(dirfd(folder), names[count], 0) == 0);
    rewinddir(folder);
    assert(readdir(folder) && readdir(folder) && !readdir(folder));
    assert(closedir(folder) == 0 && rmdir("/data/many") == 0);
}

static void links(void) {
    char target[16];
    struct stat status;
    assert(symlink("kept", "/data/link") == 0 && readlink("/data/link", target, sizeof target) == 4);
    assert(lstat("/data/link", &status) == 0 && S_ISLNK(status.st_mode));
    assert(link("/data/kept", "/data/hard") == 0 && stat("/data/link", &status) == 0 && status.st_nlink == 2);
    FAILS(open("/data/link", O_RDONLY | O_NOFOLLOW), ELOOP);
    assert(symlink("../secret", "/data/out") == 0);
    FAILS(open("/data/out", O_RDONLY), EPERM);
    FAILS(open("/data/../secret", O_RDONLY), EPERM);
}

static void clocks(void) {
    struct timespec before, after, pause = {0, 2000000};
    assert(clock_gettime(CLOCK_MONOTONIC, &before) == 0 && nanosleep(&pause, 0) == 0);
    assert(clock_gettime(CLOCK_MONOTONIC, &after) == 0 && clock_getres(CLOCK_REALTIME, &pause) == 0);
    assert((after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec >= 2000000);
    char first[16], second[16];
    assert(getentropy(first, 16) == 0 && getentropy(second, 16) == 0 && memcmp(first, second, 16));
    assert(time(0) > 1700000000 && sched_yield() == 0);
}

int main(void) {
    files();
    folders();
    links();
    clocks();
    puts("done");
}
