/* libwhorl only passes its arguments to org.whorl.Whorl1. It is in C so that it brings no runtime into its caller, and
 * so that a Flatpak can build it. Each call has a connection of its own, and the daemon ends a call whose connection
 * has closed. */
#define _GNU_SOURCE
#include "whorl.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <systemd/sd-bus.h>
#include <unistd.h>

#define NAME "org.whorl.Whorl1"
#define ERROR_PREFIX NAME ".Error."

/* In the order of whorl_status, from WHORL_FAILED on. */
static const char *const error_names[] = {
    "Failed", "Lockout", "NotEnrolled", "NotAvailable", "PasscodeNotSet", "UserCancel", "UserFallback", "SystemCancel",
    "AppCancel", "NotInteractive", "NotFound", "Void", "Damaged", "LimitExceeded", "InvalidArgument", "Storage"};

struct whorl_call {
  sd_bus *bus;
  /* A copy of the bus's socket, which stays valid if sd-bus closes its own. */
  int descriptor;
  sd_bus_message *reply;
  /* A negative error number, if the call has ended with no reply. */
  int failure;
  bool has_bad_argument;
  atomic_bool is_cancelled;
};

static int keep_reply(sd_bus_message *reply, void *data, sd_bus_error *unused) {
  (void)unused;
  sd_bus_message_sensitive(reply);
  ((whorl_call *)data)->reply = sd_bus_message_ref(reply);
  return 1;
}

/* In `types`, s stands for a string, y for a pointer and a size, and o for the options. */
static int append_arguments(sd_bus_message *message, const char *types, va_list arguments) {
  int result = sd_bus_message_sensitive(message);
  for (; *types && result >= 0; types++) {
    if (*types == 's') {
      result = sd_bus_message_append(message, "s", va_arg(arguments, const char *));
    } else if (*types == 'y') {
      const void *value = va_arg(arguments, const void *);
      size_t size = va_arg(arguments, size_t);
      /* The bus would disconnect the sender of a huge message, and not say why. */
      result = size > 1 << 20 ? -EMSGSIZE : sd_bus_message_append_array(message, 'y', value, size);
    } else {
      const char *const *option = va_arg(arguments, const char *const *);
      result = sd_bus_message_open_container(message, 'a', "{ss}");
      for (; option && option[0] && result >= 0; option += 2)
        result = option[1] ? sd_bus_message_append(message, "{ss}", option[0], option[1]) : -EINVAL;
      if (result >= 0) result = sd_bus_message_close_container(message);
    }
  }
  return result;
}

static bool send_text(int descriptor, const char *text, size_t size) {
  return send(descriptor, text, size, MSG_NOSIGNAL) == (ssize_t)size;
}

static bool skip_line(int descriptor) {
  char byte = 0;
  while (byte != '\n')
    if (TEMP_FAILURE_RETRY(read(descriptor, &byte, 1)) != 1) return false;
  return true;
}

/* sd-bus sends its whole handshake at once, and Flatpak's proxy then hangs up, before its version 0.1.6. Debian 12 has
 * 0.1.4. So shake hands a line at a time here, let sd-bus shake hands with a stand-in, and then swap the two sockets. */
static int open_bus_through_old_proxy(sd_bus **bus) {
  static const char greeting[] = "\0AUTH EXTERNAL\r\n", answers[] = "DATA\r\nOK 00000000000000000000000000000001\r\n";
  const struct sockaddr_un address = {AF_UNIX, "/run/dbus/system_bus_socket"};
  int stand_in[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, stand_in) < 0) return -errno;
  bool owns_socket = sd_bus_new(bus) >= 0 && sd_bus_set_fd(*bus, stand_in[0], stand_in[0]) >= 0;
  bool is_started = owns_socket && send_text(stand_in[1], answers, sizeof answers - 1) && sd_bus_negotiate_fds(*bus, 0) >= 0 &&
                    sd_bus_start(*bus) >= 0 && sd_bus_flush(*bus) >= 0;

  int proxy = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const struct timeval patience = {.tv_sec = 25};
  bool is_connected = is_started && setsockopt(proxy, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
                      connect(proxy, (const struct sockaddr *)&address, sizeof address) == 0 &&
                      send_text(proxy, greeting, sizeof greeting - 1) && skip_line(proxy) && send_text(proxy, "DATA\r\n", 6) &&
                      skip_line(proxy) && send_text(proxy, "BEGIN\r\n", 7) && dup3(proxy, stand_in[0], O_CLOEXEC) >= 0;
  close(proxy);
  close(stand_in[1]);
  if (!owns_socket) close(stand_in[0]);
  if (!is_connected) return -ENOTCONN;
  return sd_bus_call_method(*bus, "org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus", "Hello", NULL, NULL, "");
}

/* Returns once the handshake has finished. After that, a reply can only arrive through the descriptor. */
static int open_bus(sd_bus **bus) {
  int result = sd_bus_open_system(bus);
  if (result >= 0) result = sd_bus_flush(*bus);
  if (result >= 0 || access("/.flatpak-info", F_OK) != 0) return result;
  *bus = sd_bus_close_unref(*bus);
  return open_bus_through_old_proxy(bus);
}

static whorl_call *start(const char *method, const char *types, ...) {
  whorl_call *call = calloc(1, sizeof *call);
  if (!call) return NULL;
  sd_bus_message *message = NULL;
  int result = open_bus(&call->bus);
  if (result >= 0) result = sd_bus_message_new_method_call(call->bus, &message, NAME, "/org/whorl/Whorl1", NAME, method);
  if (result >= 0) {
    va_list arguments;
    va_start(arguments, types);
    result = append_arguments(message, types, arguments);
    va_end(arguments);
    call->has_bad_argument = result < 0;
  }
  /* UINT64_MAX switches off the time limit of 25 s, which is shorter than a prompt. */
  if (result >= 0) result = sd_bus_call_async(call->bus, NULL, message, keep_reply, call, UINT64_MAX);
  if (result >= 0) result = sd_bus_flush(call->bus);
  sd_bus_message_unref(message);

  call->failure = result < 0 ? result : 0;
  /* A call that has failed gets a descriptor that is readable already. */
  call->descriptor = result < 0 ? eventfd(1, EFD_CLOEXEC) : fcntl(sd_bus_get_fd(call->bus), F_DUPFD_CLOEXEC, 3);
  if (call->descriptor >= 0) return call;
  sd_bus_close_unref(call->bus);
  free(call);
  return NULL;
}

whorl_call *whorl_start_check_availability(const char *policy) { return start("CheckAvailability", "s", policy); }

whorl_call *whorl_start_authenticate(const char *policy, const char *reason, const char *const *options) {
  return start("Authenticate", "sso", policy, reason, options);
}

whorl_call *whorl_start_store_secret(const char *service, const char *account, const void *value, size_t size,
                                     const char *const *options) {
  return start("StoreSecret", "ssyo", service, account, value, size, options);
}

whorl_call *whorl_start_has_secret(const char *service, const char *account, const char *const *options) {
  return start("HasSecret", "sso", service, account, options);
}

whorl_call *whorl_start_release_secret(const char *service, const char *account, const char *reason,
                                       const char *const *options) {
  return start("ReleaseSecret", "ssso", service, account, reason, options);
}

whorl_call *whorl_start_delete_secret(const char *service, const char *account, const char *const *options) {
  return start("DeleteSecret", "sso", service, account, options);
}

int whorl_call_descriptor(const whorl_call *call) { return call ? call->descriptor : -1; }

bool whorl_call_is_done(whorl_call *call) {
  while (call && !call->reply && !call->failure) {
    int result = sd_bus_process(call->bus, NULL);
    if (result == 0) return false;
    if (result < 0) call->failure = result;
  }
  return true;
}

void whorl_call_cancel(whorl_call *call) {
  if (!call) return;
  int callers_errno = errno;
  call->is_cancelled = true;
  shutdown(call->descriptor, SHUT_RDWR);
  errno = callers_errno;
}

void whorl_call_wait(whorl_call *call) {
  while (!whorl_call_is_done(call)) sd_bus_wait(call->bus, UINT64_MAX);
}

static whorl_status status_of_error(const sd_bus_error *error, const char **text) {
  *text = error->message ? error->message : error->name;
  if (sd_bus_error_has_name(error, SD_BUS_ERROR_LIMITS_EXCEEDED)) return WHORL_LIMIT_EXCEEDED;
  if (strncmp(error->name, ERROR_PREFIX, strlen(ERROR_PREFIX)) != 0) {
    *text = "Whorl is not running, or this program may not reach it.";
    return WHORL_NOT_AVAILABLE;
  }
  for (size_t index = 0; index < sizeof error_names / sizeof *error_names; index++)
    if (strcmp(error->name + strlen(ERROR_PREFIX), error_names[index]) == 0) return WHORL_FAILED + index;
  return WHORL_NOT_AVAILABLE;
}

static whorl_status status_of(whorl_call *call, const char **text) {
  *text = strerror(call ? -call->failure : ENOMEM);
  if (!call) return WHORL_NOT_AVAILABLE;
  if (call->is_cancelled) {
    *text = "Cancelled.";
    return WHORL_APP_CANCEL;
  }
  if (call->failure == -EMSGSIZE) return WHORL_LIMIT_EXCEEDED;
  if (!call->reply) {
    *text = call->has_bad_argument ? "An argument is not UTF-8, or an option has no value." : "The system bus cannot be reached.";
    return call->has_bad_argument ? WHORL_INVALID_ARGUMENT : WHORL_NOT_AVAILABLE;
  }
  const sd_bus_error *error = sd_bus_message_get_error(call->reply);
  if (error) return status_of_error(error, text);
  int exists = 1;
  if (sd_bus_message_has_signature(call->reply, "b")) sd_bus_message_read(call->reply, "b", &exists);
  *text = "There is no such secret.";
  return exists ? WHORL_OK : WHORL_NOT_FOUND;
}

whorl_status whorl_call_finish(whorl_call *call, void **value, size_t *size, char **message) {
  whorl_call_wait(call);
  const char *text;
  whorl_status status = status_of(call, &text);

  const void *bytes = NULL;
  size_t count = 0;
  if (value) *value = NULL;
  if (value && status == WHORL_OK && sd_bus_message_has_signature(call->reply, "ay")) {
    if (sd_bus_message_read_array(call->reply, 'y', &bytes, &count) >= 0) *value = calloc(count + 1, 1);
    if (*value) {
      memcpy(*value, bytes, count);
    } else {
      status = WHORL_NOT_AVAILABLE;
      text = strerror(ENOMEM);
    }
  }
  if (size) *size = status == WHORL_OK ? count : 0;
  if (message) *message = status == WHORL_OK ? NULL : strdup(text);
  if (!call) return status;
  sd_bus_message_unref(call->reply);
  sd_bus_close_unref(call->bus);
  close(call->descriptor);
  free(call);
  return status;
}

void whorl_free_secret(void *value, size_t size) {
  if (value) explicit_bzero(value, size);
  free(value);
}

whorl_status whorl_check_availability(const char *policy, char **message) {
  return whorl_call_finish(whorl_start_check_availability(policy), NULL, NULL, message);
}

whorl_status whorl_authenticate(const char *policy, const char *reason, const char *const *options, char **message) {
  return whorl_call_finish(whorl_start_authenticate(policy, reason, options), NULL, NULL, message);
}

whorl_status whorl_store_secret(const char *service, const char *account, const void *value, size_t size,
                                const char *const *options, char **message) {
  return whorl_call_finish(whorl_start_store_secret(service, account, value, size, options), NULL, NULL, message);
}

whorl_status whorl_has_secret(const char *service, const char *account, const char *const *options, char **message) {
  return whorl_call_finish(whorl_start_has_secret(service, account, options), NULL, NULL, message);
}

whorl_status whorl_release_secret(const char *service, const char *account, const char *reason,
                                  const char *const *options, void **value, size_t *size, char **message) {
  return whorl_call_finish(whorl_start_release_secret(service, account, reason, options), value, size, message);
}

whorl_status whorl_delete_secret(const char *service, const char *account, const char *const *options, char **message) {
  return whorl_call_finish(whorl_start_delete_secret(service, account, options), NULL, NULL, message);
}
