/* Has the kernel fail one kind of system call with ENOMEM, for the calling thread alone and for the rest of its life. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))

/* An argument tells Viceroy's calls from those that the JVM makes on the same thread. A mask of zero takes any. */
static const struct step { const char *name; int call, argument; unsigned mask, value; } STEPS[] = {
    {"memfd_create", SYS_memfd_create},
    {"ftruncate", SYS_ftruncate},
    {"fcntl", SYS_fcntl, 1, -1, F_ADD_SEALS},
    {"fallocate", SYS_fallocate},
    {"mmap of the room", SYS_mmap, 3, -1, MAP_PRIVATE | MAP_ANONYMOUS},
    {"mmap of the file", SYS_mmap, 3, MAP_SHARED, MAP_SHARED},
};

int refuse(const char *name) {
    for (const struct step *step = STEPS; step < STEPS + sizeof STEPS / sizeof *STEPS; step++) {
        if (strcmp(step->name, name) == 0) {
            struct sock_filter rules[] = {
                LOAD(nr),
                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, step->call, 0, 4),
                LOAD(args[step->argument]),
                BPF_STMT(BPF_ALU | BPF_AND | BPF_K, step->mask),
                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, step->value, 0, 1),
                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOMEM),
                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
            };
            struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
            return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ?: prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
        }
    }
    errno = EINVAL;
    return -1;
}
