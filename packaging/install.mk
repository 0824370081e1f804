# Where each file goes. The Makefile includes this.

# PAM, udev, the bus and polkit look in the system's folders, whatever the prefix. A package sets the next five
# variables; the defaults are for installing on this machine.
PAM_DIR ?= $(patsubst %/pam_unix.so,%,$(realpath $(firstword $(wildcard \
	/usr/lib/*/security/pam_unix.so /lib/*/security/pam_unix.so /usr/lib64/security/pam_unix.so /usr/lib/security/pam_unix.so))))
LIB_DIR ?= $(PREFIX)/lib
UNIT_DIR ?= $(PREFIX)/lib/systemd/system
# The shared stack that the password check includes: common-auth or system-auth. If it is empty, after-install chooses.
PASSCODE_STACK ?=
ZSH_DIR ?= site-functions

SHARE = $(DESTDIR)$(PREFIX)/share
UNITS = whorld.service whorld.socket whorl-passcode.socket whorl-passcode@.service whorl-relay.socket whorl-relay.service \
	whorl-reader.socket whorl-reader@.service whorl-inspect.socket whorl-inspect@.service whorl-pam-config.path whorl-pam-config.service
USER_UNIT_DIR = $(DESTDIR)$(PREFIX)/lib/systemd/user
USER_UNITS = whorl-agent.service user/whorl-ssh-environment.service
COMPLETIONS = bash:bash-completion/completions/whorl fish:fish/vendor_completions.d/whorl.fish \
	zsh:zsh/$(ZSH_DIR)/_whorl
USERDEL_HOOK = /etc/shadow-maint/userdel-post.d/whorl
INSTALL_DATA = install -D -m 644
# The installed manual has no source tree beside it, so its links into that become plain text.
UNLINK_SOURCES = s,\[([^]]*)\]\(\.\./\.\./[^)]*/[^)]*\),\1,g

DESKTOP_FILES = bin/whorl-settings libexec/whorl-sheet share/applications/org.whorl.*.desktop \
	share/icons/hicolor/scalable/apps/org.whorl.Settings.svg

.PHONY: install-base install-desktop

install: install-base $(if $(DESKTOP),install-desktop) ## Install under PREFIX. Nothing is switched on until whorl enable

install-desktop:
	install -D -t $(DESTDIR)$(PREFIX)/bin $(BUILD)/whorl-settings
	install -D -t $(DESTDIR)$(PREFIX)/libexec $(BUILD)/whorl-sheet
	$(INSTALL_DATA) -t $(SHARE)/applications packaging/desktop/*.desktop
	$(INSTALL_DATA) -t $(SHARE)/icons/hicolor/scalable/apps packaging/desktop/*.svg

install-base:
	@test -x $(BUILD)/whorld || $(MAKE) --no-print-directory all
	install -D $(BUILD)/whorl $(DESTDIR)$(PREFIX)/bin/whorl
	ln -sf whorl $(DESTDIR)$(PREFIX)/bin/git-credential-whorl
	ln -sf whorl $(DESTDIR)$(PREFIX)/bin/pinentry-whorl
	install -D -t $(DESTDIR)$(LIB_DIR) $(C_LIBRARY)
	ln -sf libwhorl.so.0 $(DESTDIR)$(LIB_DIR)/libwhorl.so
	$(INSTALL_DATA) -t $(DESTDIR)$(PREFIX)/include Sources/C/libwhorl/whorl.h
	sed 's|@PREFIX@|$(PREFIX)|; s|@LIB_DIR@|$(LIB_DIR)|; s|@VERSION@|$(VERSION)|' packaging/whorl.pc | \
		$(INSTALL_DATA) /dev/stdin $(DESTDIR)$(LIB_DIR)/pkgconfig/whorl.pc
	install -D -t $(DESTDIR)$(PREFIX)/libexec $(addprefix $(BUILD)/,$(LIBEXEC))
	$(INSTALL_DATA) $(MODULE) $(DESTDIR)$(PAM_DIR)/pam_whorl.so
	test -z "$(PASSCODE_STACK)" || $(INSTALL_DATA) pam/whorl-passcode.$(PASSCODE_STACK) $(DESTDIR)/etc/pam.d/whorl-passcode
	sed 's|@PREFIX@|$(PREFIX)|' packaging/userdel-hook | install -D /dev/stdin $(DESTDIR)$(USERDEL_HOOK)
	$(INSTALL_DATA) -t $(DESTDIR)/usr/share/pam-configs pam/whorl
	$(INSTALL_DATA) -t $(SHARE)/whorl/pam pam/finger-and-password pam/whorl-passcode.*
	$(INSTALL_DATA) -t $(SHARE)/whorl packaging/whorl-lock-screen.desktop
	$(INSTALL_DATA) -t $(DESTDIR)/usr/share/dbus-1/system.d packaging/whorl.conf
	$(INSTALL_DATA) -t $(DESTDIR)/usr/share/polkit-1/actions packaging/whorl.policy
	$(INSTALL_DATA) -t $(DESTDIR)/usr/lib/udev/rules.d udev/*.rules
	$(INSTALL_DATA) packaging/whorl.sysusers $(DESTDIR)/usr/lib/sysusers.d/whorl.conf
	install -D -t $(SHARE)/whorl packaging/after-install packaging/user/git-ssh-keygen packaging/user/ssh-environment.sh
	for unit in $(UNITS); do sed 's|@PREFIX@|$(PREFIX)|' packaging/$$unit | $(INSTALL_DATA) /dev/stdin $(DESTDIR)$(UNIT_DIR)/$$unit || exit; done
	for unit in $(USER_UNITS); do sed 's|@PREFIX@|$(PREFIX)|' packaging/$$unit | $(INSTALL_DATA) /dev/stdin $(USER_UNIT_DIR)/$${unit#*/} || exit; done
	for file in git-signing.conf git-passwords.conf; do sed 's|@PREFIX@|$(PREFIX)|' packaging/user/$$file | $(INSTALL_DATA) /dev/stdin $(SHARE)/whorl/$$file || exit; done
	for page in docs/man/*; do $(INSTALL_DATA) -t $(SHARE)/man/man$${page##*.} $$page || exit; done
	for page in SECURITY.md CHANGELOG.md; do sed 's,](docs/,](manual/,g' $$page | $(INSTALL_DATA) /dev/stdin $(SHARE)/whorl/$$page || exit; done
	for page in docs/*.md docs/*/*; do sed -E '$(UNLINK_SOURCES)' $$page | $(INSTALL_DATA) /dev/stdin $(SHARE)/whorl/manual/$${page#docs/} || exit; done
	for helper in $(HELPERS); do ln -sf whorld.8 $(SHARE)/man/man8/$$helper.8; done
	for pair in $(COMPLETIONS); do LC_ALL=C $(BUILD)/whorl --completions=$${pair%:*} | $(INSTALL_DATA) /dev/stdin $(SHARE)/$${pair#*:} || exit; done
	for po in $(wildcard packaging/po/*.po); do \
		msgfmt -o - $$po | $(INSTALL_DATA) /dev/stdin $(SHARE)/locale/$$(basename $$po .po)/LC_MESSAGES/whorl.mo || exit; done
	test -n "$(DESTDIR)" || ldconfig
	test -n "$(DESTDIR)" || $(SHARE)/whorl/after-install

uninstall: ## Switch Whorl off and remove it. Prints, secrets and settings stay
	test -n "$(DESTDIR)" || test ! -x $(PREFIX)/bin/whorl || $(PREFIX)/bin/whorl disable --yes
	rm -f $(addprefix $(DESTDIR)$(PREFIX)/,bin/whorl bin/git-credential-whorl bin/pinentry-whorl include/whorl.h $(LIBEXEC:%=libexec/%) $(DESKTOP_FILES)) \
		$(addprefix $(DESTDIR)$(LIB_DIR)/,libwhorl.so libwhorl.so.0 pkgconfig/whorl.pc) \
		$(addprefix $(USER_UNIT_DIR)/,$(notdir $(USER_UNITS))) $(DESTDIR)$(PAM_DIR)/pam_whorl.so \
		$(DESTDIR)/etc/pam.d/whorl-passcode $(DESTDIR)$(USERDEL_HOOK) \
		$(addprefix $(DESTDIR)$(UNIT_DIR)/,$(UNITS)) $(SHARE)/locale/*/LC_MESSAGES/whorl.mo \
		$(addprefix $(DESTDIR)/usr/share/,pam-configs/whorl dbus-1/system.d/whorl.conf polkit-1/actions/whorl.policy) \
		$(addprefix $(DESTDIR)/usr/lib/,udev/rules.d/??-whorl*.rules sysusers.d/whorl.conf)
	rm -rf $(SHARE)/whorl $(HELPERS:%=$(SHARE)/man/man8/%.8)
	for page in docs/man/*; do rm -f $(SHARE)/man/man$${page##*.}/$${page##*/}; done
	for pair in $(COMPLETIONS); do rm -f $(SHARE)/$${pair#*:}; done
