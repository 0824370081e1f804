#define _GNU_SOURCE
#include "WhorlCSystem.h"

#include <dlfcn.h>
#include <grp.h>
#include <libintl.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <syslog.h>
#include <wchar.h>

int whorl_errno(void) { return errno; }
char **whorl_environ(void) { return environ; }
const char *whorl_secure_getenv(const char *name) { return secure_getenv(name); }
int whorl_duplicate(int descriptor) { return fcntl(descriptor, F_DUPFD_CLOEXEC, 3); }

int whorl_open(const char *path, int flags, mode_t mode) { return open(path, flags | O_CLOEXEC | O_NOCTTY, mode); }
int whorl_pipe(int ends[2]) { return pipe2(ends, O_CLOEXEC); }
int whorl_syncfs(int fd) { return syncfs(fd); }
int whorl_set_nonblocking(int fd) { return fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK); }
const int whorl_unnamed_file = O_TMPFILE;

int whorl_is_ecryptfs(const char *path) {
  struct statfs system;
  return statfs(path, &system) == 0 && system.f_type == ECRYPTFS_SUPER_MAGIC;
}

int whorl_socket(void) { return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0); }
int whorl_socket_pair(int ends[2]) { return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends); }
int whorl_accept(int fd) { return accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK); }

static int address_of(const char *path, struct sockaddr_un *address) {
  if (strlen(path) >= sizeof address->sun_path) {
    errno = ENAMETOOLONG;
    return -1;
  }
  *address = (struct sockaddr_un){.sun_family = AF_UNIX};
  memcpy(address->sun_path, path, strlen(path));
  return 0;
}

int whorl_connect(int fd, const char *path) {
  struct sockaddr_un address;
  return address_of(path, &address) ?: connect(fd, (struct sockaddr *)&address, sizeof address);
}

int whorl_bind(int fd, const char *path) {
  struct sockaddr_un address;
  return address_of(path, &address) ?: bind(fd, (struct sockaddr *)&address, sizeof address);
}

ssize_t whorl_send(int fd, const void *bytes, size_t count) {
  return send(fd, bytes, count, MSG_NOSIGNAL | MSG_DONTWAIT);
}

ssize_t whorl_receive(int fd, void *bytes, size_t count) { return recv(fd, bytes, count, MSG_DONTWAIT); }

ssize_t whorl_receive_from(int fd, void *bytes, size_t count, pid_t *pid, uid_t *uid) {
  // The control buffer has room only for credentials, so the kernel discards any descriptors that the peer sends.
  union {
    char space[CMSG_SPACE(sizeof(struct ucred))];
    struct cmsghdr alignment;
  } control;
  struct msghdr message = {.msg_iov = &(struct iovec){bytes, count},
                           .msg_iovlen = 1,
                           .msg_control = &control,
                           .msg_controllen = sizeof control};
  ssize_t received = recvmsg(fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  struct cmsghdr *header = received > 0 ? CMSG_FIRSTHDR(&message) : NULL;
  if (header && header->cmsg_type == SCM_CREDENTIALS) {
    struct ucred *sender = (struct ucred *)CMSG_DATA(header);
    *pid = sender->pid;
    *uid = sender->uid;
  }
  return received;
}

int whorl_peer(int fd, pid_t *pid, uid_t *uid) {
  struct ucred peer;
  if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer})) return -1;
  *pid = peer.pid;
  *uid = peer.uid;
  return 0;
}

int whorl_peer_pidfd(int fd) {
  // SO_PEERPIDFD, which headers before Linux 6.5 lack. It has this number on x86, Arm, RISC-V and POWER.
  const int option = 77;
  int pidfd;
  return getsockopt(fd, SOL_SOCKET, option, &pidfd, &(socklen_t){sizeof pidfd}) ?: pidfd;
}

int whorl_terminal_width(int fd) {
  struct winsize size;
  return ioctl(fd, TIOCGWINSZ, &size) ?: size.ws_col;
}

int whorl_wcwidth(unsigned scalar) { return wcwidth(scalar); }

int whorl_pending_input(int fd) {
  int count;
  return ioctl(fd, FIONREAD, &count) ?: count;
}

int whorl_signal_is_ignored(int number) {
  struct sigaction action;
  return !sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN;
}

void whorl_ignore_signal(int number) { signal(number, SIG_IGN); }
void whorl_default_signal(int number) { signal(number, SIG_DFL); }

pid_t whorl_fork_unseen(void) { return syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L); }
pid_t whorl_fork(void) { return fork(); }
int whorl_adopt_orphans(void) { return prctl(PR_SET_CHILD_SUBREAPER, 1); }
int whorl_pidfd_open(pid_t pid) { return syscall(SYS_pidfd_open, pid, 0); }
int whorl_pidfd_signal(int pidfd, int number) { return syscall(SYS_pidfd_send_signal, pidfd, number, NULL, 0); }
int whorl_die_with_parent(void) { return prctl(PR_SET_PDEATHSIG, SIGKILL); }
pid_t whorl_reap(pid_t pid) { return TEMP_FAILURE_RETRY(waitpid(pid, NULL, __WALL)); }
int whorl_forbid_dumps(void) { return prctl(PR_SET_DUMPABLE, 0); }
int whorl_forbid_new_privileges(void) { return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); }
int whorl_become(uid_t uid, gid_t gid) { return setgroups(0, NULL) ?: setresgid(gid, gid, gid) ?: setresuid(uid, uid, uid); }
int whorl_lock_memory(void) { return mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT); }
void *whorl_loaded_symbol(const char *name) { return dlsym(RTLD_DEFAULT, name); }
void *whorl_load_library(const char *name) { return dlopen(name, RTLD_NOW); }
void *whorl_library_symbol(void *library, const char *name) { return dlsym(library, name); }

void **whorl_thread_slot(void) {
  static __thread void *slot;
  return &slot;
}

const char *whorl_gettext(const char *message) { return dgettext("whorl", message); }

void whorl_bind_text_domain(const char *directory) {
  bindtextdomain("whorl", directory);
  bind_textdomain_codeset("whorl", "UTF-8");
}

void whorl_syslog(int priority, const char *message) { syslog(LOG_AUTHPRIV | priority, "%s", message); }

void whorl_reset_getopt(void) { optind = opterr = 0; }
int whorl_getopt_index(void) { return optind; }
const char *whorl_getopt_value(void) { return optarg; }
