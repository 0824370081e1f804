.DEFAULT_GOAL = all
PREFIX ?= /usr/local
DESTDIR ?=
VERSION = $(shell sed -n 's/^package let version = "\(.*\)"/\1/p' Sources/Shared/System/Arguments.swift)
BUILD ?= .build/release
MODULE = $(BUILD)/libpam_whorl.so
DEBUG = .build/debug

# PAM, udev, the bus and polkit look in the system's folders, whatever the prefix.
PAM_DIR ?= $(patsubst %/pam_unix.so,%,$(realpath $(firstword $(wildcard \
	/usr/lib/*/security/pam_unix.so /lib/*/security/pam_unix.so /usr/lib64/security/pam_unix.so /usr/lib/security/pam_unix.so))))
UNIT_DIR ?= $(PREFIX)/lib/systemd/system
PASSCODE_STACK ?= pam/whorl-passcode$(if $(wildcard /etc/pam.d/system-auth),.system-auth)

BUILD_PACKAGES = pkg-config gettext libfprint-2-dev libgusb-dev libglib2.0-dev libpam0g-dev libsystemd-dev \
	libsodium-dev libtss2-dev liboath-dev libqrencode-dev libcrypt-dev libcbor-dev libkeyutils-dev
DEMO_PACKAGES = libpam-wrapper libnss-wrapper
TEST_PACKAGES = iproute2 login tmux systemd dbus polkitd udev umockdev strace swtpm keyutils oathtool openssh-client git xvfb xdotool xss-lock \
	pinentry-gtk2 libpam-oath libxcb-xrm0 libxcb-image0 libxcb-util1 libxcb-xinerama0 libxcb-randr0 libxcb-xkb1 \
	libxkbcommon-x11-0 libev4 libcairo2 locales zsh fish curl xz-utils \
	libc-ares2 libdhash1 libini-config5 libldb2 libltdl7 libodbc2 libpopt0 libsss-certmap0 libsss-idmap0 libsss-nss-idmap0 \
	libnl-route-3-200 libtevent0 libwrap0 libnettle8 libxxhash0 openssl libxss1 libnotify4 libwayland-client0 libwayland-cursor0 libpangocairo-1.0-0
LINT_PACKAGES = shellcheck groff-base
DEB_PACKAGES = dpkg-dev binutils xz-utils
CONTAINER_PACKAGES = lintian mmdebstrap debian-archive-keyring systemd-container
LAPTOP_PACKAGES = mmdebstrap debian-archive-keyring e2fsprogs qemu-system-x86 curl
# Installing these would change this machine's authentication, so the tests only unpack them.
UNPACKED_PACKAGES = sudo opendoas fprintd libpam-fprintd i3lock lighttpd openssh-server dunst \
	slapd ldap-utils nslcd libnss-ldapd libpam-ldapd sssd-common sssd-ldap sssd-krb5-common libnss-sss libpam-sss ecryptfs-utils libecryptfs1
HELPERS = whorl-reader whorl-inspect whorl-passcode whorl-tpm whorl-relay
LIBEXEC = whorld whorl-agent $(HELPERS)
PRODUCTS = whorl $(LIBEXEC) pam_whorl

BUILD_RELEASE = swift build --configuration release --disable-local-rpath
# An import that Package.swift does not declare builds only when the modules happen to be compiled in the right order.
BUILD_DEBUG = swift build -Xswiftc -warnings-as-errors --explicit-target-dependency-import-check error
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo --preserve-env env "PATH=$$PATH")
STAGE = $(CURDIR)/.build/stage
SYSTEMS = $(CURDIR)/.build/container
LATEST_RELEASE = $(CURDIR)/.build/releases/63bdb82
PACKAGE = WHORL_TEST_PACKAGE=$$(realpath dist/whorl_*.deb)

SWIFT_FILES = Package.swift $(shell find Sources Tests -name '*.swift')
SCRIPTS = .ci/run udev/generate-hwdb $(shell grep -rl '^.!/bin/sh' packaging Tests --exclude='*.swift')
NEWER_LIBPAM = .build/libpam-13
STUB_MODULE = $(CURDIR)/.build/stub-module.so
TEST_VARIABLES = WHORL_TEST_STAGE=$(STAGE) WHORL_TEST_LATEST_RELEASE=$(LATEST_RELEASE) WHORL_TEST_STUB_MODULE=$(STUB_MODULE)
run-tests = $(AS_ROOT) env $(TEST_VARIABLES) $(1)/WhorlPackageTests.xctest --testing-library swift-testing --filter $(2)

.PHONY: all demo test test-build test-tools test-libpam test-newer-libpam test-address test-package test-desktops test-laptop test-browser \
	latest-release stress fuzz bench bench-laptop picture tag stage lint format deb pot install uninstall clean

all:
	@packaging/need-swift
	@packaging/need-packages $(BUILD_PACKAGES)
	for product in $(PRODUCTS); do $(BUILD_RELEASE) --product $$product || exit; done

demo:
	@packaging/need-swift
	@packaging/need-packages $(BUILD_PACKAGES) $(DEMO_PACKAGES)
	$(BUILD_DEBUG)
	@$(DEBUG)/whorl-demo

# The system tests and those on libpam block their threads, which would starve the others, so each kind has a run of its own. They spend most of
# their time waiting, so their two halves run side by side.
FIRST_HALF = 'SystemTests\.[A-F]'
test: test-build
ifdef ONLY
	$(call run-tests,$(DEBUG),'(Unit|System)Tests.*$(ONLY)')
else
	$(call run-tests,$(DEBUG),UnitTests --skip LibpamTests)
	$(MAKE) --no-print-directory -j2 test-libpam test-newer-libpam
	$(call run-tests,$(DEBUG),$(FIRST_HALF)) >.build/first-half.log 2>&1 & first=$$!; \
		$(call run-tests,$(DEBUG),SystemTests --skip $(FIRST_HALF)); second=$$?; \
		wait $$first; first=$$?; cat .build/first-half.log; exit $$((first || second))
	$(DEBUG)/whorl-demo </dev/null
endif

test-libpam:
	$(call run-tests,$(DEBUG),LibpamTests)

test-newer-libpam:
	$(call run-tests,$(NEWER_LIBPAM)/run $(DEBUG),LibpamTests)

# The system tests run the release build, since that is what ships.
test-build: all test-tools $(STUB_MODULE)
	$(BUILD_DEBUG) --build-tests
	@$(MAKE) --no-print-directory stage TOOLS=$(DEBUG)

$(STUB_MODULE): Tests/StubModule/Stub.swift | all
	swiftc -enable-experimental-feature Embedded -wmo -Osize -swift-version 6 -warnings-as-errors -emit-library -use-ld=lld \
		-import-objc-header Tests/StubModule/bridge.h -lpam $< -o $@

test-tools:
	@packaging/need-packages $(DEMO_PACKAGES) $(TEST_PACKAGES)
	@$(AS_ROOT) Tests/Rig/unpack-packages .build/unpacked $(UNPACKED_PACKAGES)
	@$(AS_ROOT) Tests/Rig/unpack-fprintd .build/unpacked/usr/lib/fprintd-13
	@Tests/Rig/unpack-libpam $(NEWER_LIBPAM)

# The build, installed where the tests' sandboxes lay it over /usr and /etc.
stage:
	rm -rf $(STAGE)
	$(MAKE) --no-print-directory install PREFIX=/usr DESTDIR=$(STAGE) >/dev/null
	install -D -t $(STAGE)/usr/local/bin $(wildcard $(TOOLS)/whorl-test-host $(TOOLS)/vault-example)

# The seeded tests, at full length. The parsers block their threads for minutes, in which the other tests' proofs would expire.
stress: export WHORL_TEST_LONG = 1
stress: test-build
	$(call run-tests,$(DEBUG),'LockoutTests|CoreTests|SchedulerTests')
	$(call run-tests,$(DEBUG),ParserTests)
	$(MAKE) --no-print-directory -j2 test-libpam test-newer-libpam
	$(call run-tests,$(DEBUG),'SystemTests.*(FaultTests|racing|is.killed)')

# sudo cannot load a sanitized PAM module. So the whole suite runs with the plain module, and then the module's tests that
# need only the test host run with the sanitized one.
ADDRESS = .build/address/debug
MODULE_TESTS = 'ModuleTests|PresenceTests|lines.that.enable' --skip 'sudo|faillock|modules.after|shipped.lines|is.small'
test-address: export ASAN_OPTIONS = detect_leaks=0
test-address: test-build
	WHORL_SANITIZER=1 $(BUILD_DEBUG) --build-tests --disable-xctest --sanitize=address --scratch-path .build/address
	@$(MAKE) --no-print-directory stage BUILD=$(ADDRESS) TOOLS=$(ADDRESS) MODULE=$(BUILD)/libpam_whorl.so
	$(call run-tests,$(ADDRESS),UnitTests --skip LibpamTests)
	$(call run-tests,$(ADDRESS),LibpamTests)
	WHORL_SANITIZER=1 $(call run-tests,$(ADDRESS),SystemTests)
	@$(MAKE) --no-print-directory stage BUILD=$(ADDRESS) TOOLS=$(ADDRESS)
	$(call run-tests,$(ADDRESS),$(MODULE_TESTS))

# The package, on a bare Debian that is booted in a container.
test-package: deb test-build
	@packaging/need-packages $(CONTAINER_PACKAGES)
	lintian --fail-on error dist/whorl_*.deb
	$(AS_ROOT) install -d -m 700 $(SYSTEMS)
	$(AS_ROOT) Tests/InstallTests/make-root $(SYSTEMS)/debian dist/whorl_*.deb
	WHORL_TEST_ROOT=$(SYSTEMS)/debian $(PACKAGE) $(call run-tests,$(DEBUG),InstallTests)

# The package under real lock screens, greeters and dialogs. ONLY picks tests by a part of their name.
test-desktops: deb test-build
	@packaging/need-packages $(CONTAINER_PACKAGES)
	$(AS_ROOT) install -d -m 700 $(SYSTEMS)
	$(AS_ROOT) Tests/DesktopTests/make-root $(SYSTEMS)/desktops
	WHORL_TEST_DESKTOPS=$(SYSTEMS)/desktops $(PACKAGE) $(call run-tests,$(DEBUG),'DesktopTests.*$(ONLY)' --no-parallel)

# The package on Debian 13 under QEMU, with a USB reader and a TPM.
test-laptop: deb test-build $(if $(filter-out upgrade,$(ONLY)),,latest-release)
	@packaging/need-packages $(LAPTOP_PACKAGES)
	$(AS_ROOT) install -d -m 700 $(SYSTEMS)
	$(AS_ROOT) Tests/LaptopTests/make-disk $(SYSTEMS)/laptop
	WHORL_TEST_LAPTOP=$(SYSTEMS)/laptop $(PACKAGE) $(call run-tests,$(DEBUG),'LaptopTests.*$(ONLY)' --skip BrowserTests --no-parallel)

# Passkeys in Chromium, on an emulated laptop with a disk of its own.
test-browser: deb test-build
	@packaging/need-packages $(LAPTOP_PACKAGES)
	$(AS_ROOT) install -d -m 700 $(SYSTEMS)
	$(AS_ROOT) Tests/LaptopTests/make-disk $(SYSTEMS)/browser chromium
	WHORL_TEST_BROWSER=1 WHORL_TEST_LAPTOP=$(SYSTEMS)/browser $(PACKAGE) $(call run-tests,$(DEBUG),BrowserTests)

latest-release:
	@packaging/need-packages $(BUILD_PACKAGES) $(DEB_PACKAGES)
	@Tests/Rig/build-release $(notdir $(LATEST_RELEASE)) $(LATEST_RELEASE)

FUZZ_SECONDS ?= 600
fuzz:
	@packaging/need-swift
	@packaging/need-packages $(BUILD_PACKAGES)
	Tests/Fuzz/run $(FUZZ_SECONDS)

bench: all test-tools latest-release
	for product in whorl-test-host whorl-bench; do $(BUILD_RELEASE) --product $$product || exit; done
	@$(MAKE) --no-print-directory stage TOOLS=$(BUILD)
	$(AS_ROOT) env $(TEST_VARIABLES) $(BUILD)/whorl-bench $(ONLY)

# Where users wait: a USB reader, with a real sensor's delays.
bench-laptop: deb
	@packaging/need-packages $(LAPTOP_PACKAGES) swtpm
	for product in whorl-test-host whorl-test-floor whorl-bench; do $(BUILD_RELEASE) --product $$product || exit; done
	$(AS_ROOT) install -d -m 700 $(SYSTEMS)
	$(AS_ROOT) Tests/LaptopTests/make-disk $(SYSTEMS)/laptop
	$(AS_ROOT) env WHORL_TEST_LAPTOP=$(SYSTEMS)/laptop $(PACKAGE) $(BUILD)/whorl-bench laptop

# The README's animation, from a real run of sudo.
picture: test-build
	$(AS_ROOT) env $(TEST_VARIABLES) $(DEBUG)/whorl-picture >.build/sudo.svg
	cp .build/sudo.svg docs/sudo.svg

# SwiftPM finds a version by its tag.
tag:
	git rev-parse -q --verify refs/tags/$(VERSION) >/dev/null || git tag $(VERSION)

lint:
	@packaging/need-swift
	@packaging/need-packages $(LINT_PACKAGES)
	@swift format lint --strict --parallel $(SWIFT_FILES)
	shellcheck $(SCRIPTS)
	! groff -t -man -ww -z docs/man/* 2>&1 | grep .

format:
	@packaging/need-swift
	@swift format --in-place --parallel $(SWIFT_FILES)

deb: all
	@packaging/need-packages $(DEB_PACKAGES)
	packaging/build-deb

# The template for translators. Put a translation in packaging/po/LANGUAGE.po, and make install compiles it.
pot:
	@mkdir -p dist
	@find Sources -name '*.swift' | sort | xgettext --files-from=- --language=C --from-code=UTF-8 --keyword= --keyword=tr \
		--package-name=whorl --output=dist/whorl.pot 2>/dev/null

SHARE = $(DESTDIR)$(PREFIX)/share
UNITS = whorld.service whorld.socket whorl-passcode.socket whorl-passcode@.service whorl-relay.socket whorl-relay.service \
	whorl-reader.socket whorl-reader@.service whorl-inspect.socket whorl-inspect@.service
USER_UNIT = lib/systemd/user/whorl-agent.service
COMPLETIONS = bash:bash-completion/completions/whorl fish:fish/vendor_completions.d/whorl.fish \
	zsh:zsh/$(if $(filter /usr,$(PREFIX)),$(if $(wildcard /etc/debian_version),vendor-completions,site-functions),site-functions)/_whorl
USERDEL_HOOK = /etc/shadow-maint/userdel-post.d/whorl
INSTALL_DATA = install -D -m 644

# Nothing here switches authentication on; whorl enable does.
install:
	@test -x $(BUILD)/whorld || $(MAKE) --no-print-directory all
	install -D $(BUILD)/whorl $(DESTDIR)$(PREFIX)/bin/whorl
	ln -sf whorl $(DESTDIR)$(PREFIX)/bin/git-credential-whorl
	install -D -t $(DESTDIR)$(PREFIX)/libexec $(addprefix $(BUILD)/,$(LIBEXEC))
	$(INSTALL_DATA) $(MODULE) $(DESTDIR)$(PAM_DIR)/pam_whorl.so
	test -e $(DESTDIR)/etc/pam.d/whorl-passcode || $(INSTALL_DATA) $(PASSCODE_STACK) $(DESTDIR)/etc/pam.d/whorl-passcode
	sed 's|@PREFIX@|$(PREFIX)|' packaging/userdel-hook | install -D /dev/stdin $(DESTDIR)$(USERDEL_HOOK)
	$(INSTALL_DATA) -t $(DESTDIR)/usr/share/pam-configs pam/whorl
	$(INSTALL_DATA) -t $(SHARE)/whorl/pam pam/fedora pam/arch pam/finger-and-password
	$(INSTALL_DATA) -t $(SHARE)/whorl packaging/whorl-lock-screen.desktop
	$(INSTALL_DATA) -t $(DESTDIR)/usr/share/dbus-1/system.d packaging/whorl.conf
	$(INSTALL_DATA) -t $(DESTDIR)/usr/share/polkit-1/actions packaging/whorl.policy
	$(INSTALL_DATA) -t $(DESTDIR)/usr/lib/udev/rules.d udev/72-whorl.rules
	$(INSTALL_DATA) packaging/whorl.sysusers $(DESTDIR)/usr/lib/sysusers.d/whorl.conf
	install -D -t $(SHARE)/whorl packaging/set-up-reader-user
	hwdb=$$(udev/generate-hwdb) && echo "$$hwdb" | $(INSTALL_DATA) /dev/stdin $(DESTDIR)/usr/lib/udev/hwdb.d/60-whorl.hwdb
	for unit in $(UNITS); do sed 's|@PREFIX@|$(PREFIX)|' packaging/$$unit | $(INSTALL_DATA) /dev/stdin $(DESTDIR)$(UNIT_DIR)/$$unit || exit; done
	sed 's|@PREFIX@|$(PREFIX)|' packaging/whorl-agent.service | $(INSTALL_DATA) /dev/stdin $(DESTDIR)$(PREFIX)/$(USER_UNIT)
	for page in docs/man/*; do $(INSTALL_DATA) -t $(SHARE)/man/man$${page##*.} $$page || exit; done
	for helper in $(HELPERS); do ln -sf whorld.8 $(SHARE)/man/man8/$$helper.8; done
	for pair in $(COMPLETIONS); do LC_ALL=C $(BUILD)/whorl --completions=$${pair%:*} | $(INSTALL_DATA) /dev/stdin $(SHARE)/$${pair#*:} || exit; done
	for po in $(wildcard packaging/po/*.po); do \
		msgfmt -o - $$po | $(INSTALL_DATA) /dev/stdin $(SHARE)/locale/$$(basename $$po .po)/LC_MESSAGES/whorl.mo || exit; done
	test -n "$(DESTDIR)" || $(SHARE)/whorl/set-up-reader-user

# Prints, secrets and the settings stay.
uninstall:
	test -n "$(DESTDIR)" || test ! -x $(PREFIX)/bin/whorl || $(PREFIX)/bin/whorl disable --yes
	rm -f $(addprefix $(DESTDIR)$(PREFIX)/,bin/whorl bin/git-credential-whorl $(LIBEXEC:%=libexec/%) $(USER_UNIT)) $(DESTDIR)$(PAM_DIR)/pam_whorl.so \
		$(DESTDIR)/etc/pam.d/whorl-passcode $(DESTDIR)$(USERDEL_HOOK) \
		$(addprefix $(DESTDIR)$(UNIT_DIR)/,$(UNITS)) $(SHARE)/locale/*/LC_MESSAGES/whorl.mo \
		$(addprefix $(DESTDIR)/usr/share/,pam-configs/whorl dbus-1/system.d/whorl.conf polkit-1/actions/whorl.policy) \
		$(addprefix $(DESTDIR)/usr/lib/,udev/rules.d/72-whorl.rules udev/hwdb.d/60-whorl.hwdb sysusers.d/whorl.conf)
	rm -rf $(SHARE)/whorl $(HELPERS:%=$(SHARE)/man/man8/%.8)
	for page in docs/man/*; do rm -f $(SHARE)/man/man$${page##*.}/$${page##*/}; done
	for pair in $(COMPLETIONS); do rm -f $(SHARE)/$${pair#*:}; done

clean:
	rm -rf .build dist 2>/dev/null || $(AS_ROOT) rm -rf .build dist
