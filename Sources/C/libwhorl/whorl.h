/* libwhorl: ask the user for a touch, and keep secrets behind one. Link with `pkg-config --cflags --libs whorl`.
 *
 * Each function makes one call of org.whorl.Whorl1, whose manual lists the policies, the rules and the options. Text is
 * UTF-8. `options` is NULL, or names and values in turn, followed by NULL. Any thread may call these functions. */
#ifndef WHORL_H
#define WHORL_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WHORL_POLICY_BIOMETRICS_OR_PASSCODE "biometrics-or-passcode"
#define WHORL_POLICY_BIOMETRICS "biometrics"

/* Compare with WHORL_OK: every other value is a refusal. Later versions may add values at the end. */
typedef enum {
  WHORL_OK,
  WHORL_FAILED,
  WHORL_LOCKOUT,
  WHORL_NOT_ENROLLED,
  WHORL_NOT_AVAILABLE,
  WHORL_PASSCODE_NOT_SET,
  WHORL_USER_CANCEL,
  WHORL_USER_FALLBACK,
  WHORL_SYSTEM_CANCEL,
  WHORL_APP_CANCEL,
  WHORL_NOT_INTERACTIVE,
  WHORL_NOT_FOUND,
  WHORL_VOID,
  WHORL_DAMAGED,
  WHORL_LIMIT_EXCEEDED,
  WHORL_INVALID_ARGUMENT,
  WHORL_STORAGE
} whorl_status;

/* Blocking calls.
 *
 * Unless `message` is NULL, it receives a sentence for the user after a refusal, and otherwise NULL. Release it with free. */

whorl_status whorl_check_availability(const char *policy, char **message);
whorl_status whorl_authenticate(const char *policy, const char *reason, const char *const *options, char **message);
whorl_status whorl_store_secret(const char *service, const char *account, const void *value, size_t size,
                                const char *const *options, char **message);
/* WHORL_OK if there is such a secret, and WHORL_NOT_FOUND if there is none that could be released. */
whorl_status whorl_has_secret(const char *service, const char *account, const char *const *options, char **message);
/* The value is followed by a NUL, which `size` does not count. Release it with whorl_free_secret. `reason` may be NULL. */
whorl_status whorl_release_secret(const char *service, const char *account, const char *reason,
                                  const char *const *options, void **value, size_t *size, char **message);
whorl_status whorl_delete_secret(const char *service, const char *account, const char *const *options, char **message);

/* Wipes the value and frees it. */
void whorl_free_secret(void *value, size_t size);

/* Asynchronous calls.
 *
 * Start one, and watch its descriptor in your main loop. Whenever that is readable, call whorl_call_is_done. Then call
 * whorl_call_finish, exactly once. A start waits only for its connection to the bus.
 * It returns NULL only if memory or descriptors have run out, which the functions below take for a failed call. */

typedef struct whorl_call whorl_call;

whorl_call *whorl_start_check_availability(const char *policy);
whorl_call *whorl_start_authenticate(const char *policy, const char *reason, const char *const *options);
whorl_call *whorl_start_store_secret(const char *service, const char *account, const void *value, size_t size,
                                     const char *const *options);
whorl_call *whorl_start_has_secret(const char *service, const char *account, const char *const *options);
whorl_call *whorl_start_release_secret(const char *service, const char *account, const char *reason,
                                       const char *const *options);
whorl_call *whorl_start_delete_secret(const char *service, const char *account, const char *const *options);

int whorl_call_descriptor(const whorl_call *call);
/* Never blocks. */
bool whorl_call_is_done(whorl_call *call);
/* Blocks until the call is done. */
void whorl_call_wait(whorl_call *call);
/* Takes the prompt away, and ends the call with WHORL_APP_CANCEL. A secret may have been stored or deleted by then.
 * Another thread or a signal handler may call this during whorl_call_wait, but not during whorl_call_finish. */
void whorl_call_cancel(whorl_call *call);
/* Waits for the result, if it has not come yet, and frees the call. Any of the last three may be NULL. */
whorl_status whorl_call_finish(whorl_call *call, void **value, size_t *size, char **message);

#ifdef __cplusplus
}
#endif

#endif
