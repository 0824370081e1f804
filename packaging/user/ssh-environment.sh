#!/bin/sh
# A login shell reads this file. It points SSH_AUTH_SOCK at whorl-agent, and tells that agent where the previous one is.
# A remote login keeps the agent that was forwarded to it.
if [ -z "${SSH_CONNECTION-}" ] && [ "${SSH_AUTH_SOCK-}" != "${XDG_RUNTIME_DIR-}/whorl/ssh-agent" ] &&
  systemctl --user --quiet is-enabled whorl-agent.service 2>/dev/null; then
  [ -z "${SSH_AUTH_SOCK-}" ] || systemctl --user set-environment WHORL_PREVIOUS_AGENT="$SSH_AUTH_SOCK"
  export SSH_AUTH_SOCK="$XDG_RUNTIME_DIR/whorl/ssh-agent"
fi
