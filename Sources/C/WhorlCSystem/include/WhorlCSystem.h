// The parts of libc that Swift cannot call by itself: variadic functions, macros and GNU extensions.
#pragma once

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <locale.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <grp.h>
#include <pwd.h>
#include <shadow.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

int whorl_errno(void);
char *_Nullable *_Nonnull whorl_environ(void);
const char *_Nullable whorl_secure_getenv(const char *_Nonnull name);
int whorl_open(const char *_Nonnull path, int flags, mode_t mode);
int whorl_duplicate(int descriptor);
int whorl_pipe(int ends[_Nonnull 2]);
int whorl_syncfs(int fd);
int whorl_set_nonblocking(int fd);
/// O_TMPFILE.
extern const int whorl_unnamed_file;
int whorl_is_ecryptfs(const char *_Nonnull path);

int whorl_socket(void);
int whorl_socket_pair(int ends[_Nonnull 2]);
int whorl_connect(int fd, const char *_Nonnull path);
int whorl_bind(int fd, const char *_Nonnull path);
int whorl_accept(int fd);
ssize_t whorl_send(int fd, const void *_Nonnull bytes, size_t count);
/// Like recv(2), but never blocks.
ssize_t whorl_receive(int fd, void *_Nonnull bytes, size_t count);
/// Like `whorl_receive`, for a socket with SO_PASSCRED. If the kernel names the sender, this sets `pid` and `uid` to
/// the sender's pid and real uid.
ssize_t whorl_receive_from(int fd, void *_Nonnull bytes, size_t count, pid_t *_Nonnull pid, uid_t *_Nonnull uid);
int whorl_peer(int fd, pid_t *_Nonnull pid, uid_t *_Nonnull uid);
/// Returns a pidfd of the process that connected. Fails with ENOPROTOOPT before Linux 6.5.
int whorl_peer_pidfd(int fd);

int whorl_terminal_width(int fd);
int whorl_wcwidth(unsigned scalar);
int whorl_pending_input(int fd);
int whorl_signal_is_ignored(int number);
void whorl_ignore_signal(int number);
void whorl_default_signal(int number);

/// Like fork(2), but runs no atfork handler, and the child's exit raises no SIGCHLD. Reap with `whorl_reap`.
pid_t whorl_fork_unseen(void);
pid_t whorl_fork(void);
/// Makes this process the parent of its descendants whose own parent has ended.
int whorl_adopt_orphans(void);
int whorl_pidfd_open(pid_t pid);
int whorl_pidfd_signal(int pidfd, int number);
int whorl_die_with_parent(void);
pid_t whorl_reap(pid_t pid);
int whorl_forbid_dumps(void);
int whorl_forbid_new_privileges(void);
/// Changes to this user and group for good, with no other groups.
int whorl_become(uid_t uid, gid_t gid);
int whorl_lock_memory(void);
/// Looks a symbol up in all the libraries that the process has loaded. Returns NULL if none has it.
void *_Nullable whorl_loaded_symbol(const char *_Nonnull name);
void *_Nullable whorl_load_library(const char *_Nullable name);
void *_Nullable whorl_library_symbol(void *_Nonnull library, const char *_Nonnull name);

/// One pointer's worth of storage for each thread.
void *_Nullable *_Nonnull whorl_thread_slot(void);

const char *_Nonnull whorl_gettext(const char *_Nonnull message);
void whorl_bind_text_domain(const char *_Nonnull directory);
void whorl_syslog(int priority, const char *_Nonnull message);

void whorl_reset_getopt(void);
int whorl_getopt_index(void);
const char *_Nullable whorl_getopt_value(void);
