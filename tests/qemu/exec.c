// Lets ARM programs be started like any others, for `make test-cross`.
//
// qemu-user runs one program. When that program or a shell starts another ARM program, as a hot
// restart does, the kernel does not know the format. The usual cure, binfmt_misc, takes root and
// changes the whole machine. This library is preloaded into the tests and all that they start
// instead, and puts qemu in front of each ARM program.
//
// The Makefile builds it once for each side, and defines:
//   QEMU, SYSROOT       the emulator's path, and the folder with ARM's C library
//   MACHINE             the ELF header's number for the emulated processor
//   FOR_HOST, FOR_ARM   the paths of the two builds
//
// It runs between `fork` and `exec`, so it allocates only on the stack.

#define _GNU_SOURCE
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="

static size_t count(char *const list[]) {
    size_t length = 0;
    while (list[length]) length++;
    return length;
}

static bool is_arm_program(const char *path) {
    Elf32_Ehdr header = {0}; // A 64-bit header starts in the same way.
    int file = access(path, X_OK) == 0 ? open(path, O_RDONLY | O_NONBLOCK) : -1;
    if (file < 0) return false;
    bool is_whole = read(file, &header, sizeof header) == sizeof header;
    close(file);
    return is_whole && !memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_machine == MACHINE;
}

int execve(const char *path, char *const arguments[], char *const variables[]) {
    // Some tests preload a library of their own, which is built for ARM.
    const char *theirs = "";
    char *kept[count(variables) + 2], **end = kept;
    for (; *variables; variables++) {
        if (strncmp(*variables, PRELOAD, strlen(PRELOAD))) *end++ = *variables;
        else if (strcmp(*variables, PRELOAD FOR_HOST)) theirs = *variables + strlen(PRELOAD);
    }
    end[0] = end[1] = NULL;
    if (!is_arm_program(path)) {
        *end = PRELOAD FOR_HOST;
        return syscall(SYS_execve, path, arguments, kept);
    }

    char preload[2 * PATH_MAX];
    snprintf(preload, sizeof preload, PRELOAD FOR_ARM " %s", strstr(theirs, FOR_ARM) ? "" : theirs);
    const char *front[] = {QEMU, "-L", SYSROOT, "-E", preload, "-0", arguments[0], path};
    const char *all[sizeof front / sizeof *front + count(arguments)];
    memcpy(mempcpy(all, front, sizeof front), arguments + 1, count(arguments) * sizeof *all);
    // Otherwise qemu can deadlock when a program with threads forks, before GLib 2.76.
    *end = "G_SLICE=always-malloc";
    return syscall(SYS_execve, QEMU, all, kept);
}

// The C library's own does not go through the function above.
int execvp(const char *name, char *const arguments[]) {
    if (strchr(name, '/')) return execve(name, arguments, environ);
    int error = ENOENT;
    for (const char *rest = getenv("PATH") ?: "/bin:/usr/bin", *end;; rest = end + 1) {
        char path[PATH_MAX];
        end = strchrnul(rest, ':');
        snprintf(path, sizeof path, "%.*s/%s", (int)(end - rest), rest, name);
        execve(path, arguments, environ);
        if (errno != ENOENT && errno != ENOTDIR) error = errno;
        if (!*end) break;
    }
    errno = error;
    return -1;
}

// Nor does `posix_spawn`. Rust avoids that one before glibc 2.24, and calls `fork` and `execvp`.
const char *gnu_get_libc_version(void) { return "2.23"; }
