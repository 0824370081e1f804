PREFIX ?= /usr/local
DESTDIR ?=
CONFIGURATION ?= release
SWIFT_FLAGS ?=
BUILD ?= .build/$(CONFIGURATION)

# PAM, udev, the bus and polkit look in the system's folders, whatever the prefix.
PAM_DIR ?= $(patsubst %/pam_unix.so,%,$(realpath $(firstword $(wildcard \
	/usr/lib/*/security/pam_unix.so /lib/*/security/pam_unix.so /usr/lib64/security/pam_unix.so /usr/lib/security/pam_unix.so))))
PASSCODE_STACK ?= pam/whorl-passcode$(if $(wildcard /etc/pam.d/system-auth),.system-auth)

BUILD_PACKAGES = pkg-config gettext libfprint-2-dev libgusb-dev libglib2.0-dev libpam0g-dev libsystemd-dev \
	libsodium-dev libtss2-dev liboath-dev libqrencode-dev
DEMO_PACKAGES = libpam-wrapper libnss-wrapper
TEST_PACKAGES = sudo opendoas login tmux systemd dbus polkitd udev umockdev strace swtpm oathtool openssh-client git xvfb xdotool \
	pinentry-gtk2 libpam-oath libxcb-xrm0 libxcb-image0 libxcb-util1 libxcb-xinerama0 libxcb-randr0 libxcb-xkb1 \
	libxkbcommon-x11-0 libev4 libcairo2 locales
# Installing these would change this machine's authentication, so the tests only unpack them.
UNPACKED_PACKAGES = fprintd libpam-fprintd i3lock
PRODUCTS = whorld whorl whorl-passcode pam_whorl

# Incremental builds miss changes to `package` declarations in other modules.
FLAGS = -Xswiftc -disable-incremental-imports $(SWIFT_FLAGS)
SWIFT_BUILD = swift build --configuration $(CONFIGURATION) $(FLAGS)
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo --preserve-env env "PATH=$$PATH")
STAGE = $(CURDIR)/.build/stage

.PHONY: all demo test stage lint install uninstall clean

all:
	@packaging/need-packages $(BUILD_PACKAGES)
	for product in $(PRODUCTS); do $(SWIFT_BUILD) --disable-local-rpath --product $$product || exit; done

demo: CONFIGURATION = debug
demo:
	@packaging/need-packages $(BUILD_PACKAGES) $(DEMO_PACKAGES)
	$(SWIFT_BUILD)
	@$(BUILD)/whorl-demo

# The build, installed where the tests' sandboxes lay it over /usr and /etc.
stage:
	rm -rf $(STAGE)
	$(MAKE) --no-print-directory install PREFIX=/usr DESTDIR=$(STAGE) CONFIGURATION=$(CONFIGURATION) >/dev/null
	install -D $(BUILD)/whorl-test-host $(STAGE)/usr/local/bin/whorl-test-host

install:
	@test -x $(BUILD)/whorld || { echo "Run make first, without sudo."; exit 1; }
	install -D $(BUILD)/whorl $(DESTDIR)$(PREFIX)/bin/whorl
	install -D -t $(DESTDIR)$(PREFIX)/libexec $(BUILD)/whorld $(BUILD)/whorl-passcode
	install -D -m 644 $(BUILD)/libpam_whorl.so $(DESTDIR)$(PAM_DIR)/pam_whorl.so
	test -e $(DESTDIR)/etc/pam.d/whorl-passcode || install -D -m 644 $(PASSCODE_STACK) $(DESTDIR)/etc/pam.d/whorl-passcode
	install -D -m 644 -t $(DESTDIR)/usr/share/pam-configs pam/whorl
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/whorl/pam pam/fedora pam/arch pam/finger-and-password
	install -D -m 644 -t $(DESTDIR)/usr/lib/udev/rules.d udev/72-whorl.rules
	install -D -m 644 -t $(DESTDIR)/usr/share/dbus-1/system.d packaging/whorl.conf
	install -D -m 644 -t $(DESTDIR)/usr/share/polkit-1/actions packaging/whorl.policy
	udev/generate-hwdb | install -D -m 644 /dev/stdin $(DESTDIR)/usr/lib/udev/hwdb.d/60-whorl.hwdb
