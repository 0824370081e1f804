.DEFAULT_GOAL = all
PREFIX ?= /usr/local
DESTDIR ?=
VERSION = $(shell sed -n 's/^package let version = "\(.*\)"/\1/p' Sources/Shared/System/Arguments.swift)
BUILD ?= .build/release
MODULE = $(BUILD)/libpam_whorl.so
C_LIBRARY = .build/release/libwhorl.so.0
DEBUG = .build/debug

HELPERS = whorl-reader whorl-inspect whorl-passcode whorl-tpm whorl-relay
LIBEXEC = whorld whorl-agent $(HELPERS)
# The programs of the package whorl-desktop, which need GTK. To build and install without them, set this empty.
DESKTOP ?= whorl-sheet whorl-settings
PRODUCTS = whorl $(LIBEXEC) pam_whorl $(DESKTOP)

BUILD_RELEASE = swift build --configuration release --disable-local-rpath -Xswiftc -Osize
# An import that Package.swift does not declare builds only when the modules happen to be compiled in the right order.
BUILD_DEBUG = swift build -Xswiftc -warnings-as-errors --explicit-target-dependency-import-check error
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo --preserve-env env "PATH=$$PATH")

.PHONY: all help demo deb rpm arch pot tag install uninstall clean

all: ## Build Whorl
	@packaging/need-swift
	@packaging/need-packages $(BUILD_PACKAGES) $(if $(DESKTOP),$(GTK_PACKAGES))
	for product in $(PRODUCTS); do $(BUILD_RELEASE) --product $$product || exit; done
	$(CC) -std=c11 -O2 -Wall -Wextra -fPIC -shared -Wl,-z,now,-z,relro,-z,defs,-soname,$(notdir $(C_LIBRARY)) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
		Sources/C/libwhorl/whorl.c -lsystemd -o $(C_LIBRARY)

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: ## Try Whorl with a simulated reader, without root
	@packaging/need-swift
	@packaging/need-packages $(BUILD_PACKAGES) $(GTK_PACKAGES) $(DEMO_PACKAGES)
	$(BUILD_DEBUG)
	@$(DEBUG)/whorl-demo

tag: ## Tag this version, which is how SwiftPM finds it
	git rev-parse -q --verify refs/tags/$(VERSION) >/dev/null || git tag $(VERSION)

# dh_clean would also delete every backup file in the checkout.
DEB_LEFTOVERS = debian/whorl debian/whorl-desktop debian/.debhelper debian/files debian/*.substvars debian/*.debhelper* debian/debhelper-build-stamp
deb: all ## Build the Debian packages, in dist
	@packaging/need-packages $(DEB_PACKAGES)
	mkdir -p dist
	rm -rf dist/whorl*.deb $(DEB_LEFTOVERS)
	DEB_BUILD_OPTIONS=noautodbgsym DEB_RULES_REQUIRES_ROOT=no debian/rules binary BUILDDEB_OPTIONS='--destdir=dist -- -z1' >/dev/null
	rm -rf $(DEB_LEFTOVERS)

rpm: all ## Build the packages for Fedora and openSUSE, in dist
	rpmbuild -bb --build-in-place --with own_swift --define '_topdir $(CURDIR)/.build/rpm' --define '_rpmdir $(CURDIR)/dist' \
		--define '_build_name_fmt %%{NAME}-%%{VERSION}.%%{ARCH}.rpm' $(RPM_OPTIONS) packaging/rpm/whorl.spec

arch: ## Build the packages for Arch, in dist
	mkdir -p dist/arch
	cp packaging/arch/* dist/arch
	tar -czf dist/arch/whorl-$(VERSION).tar.gz --exclude=./.build --exclude=./dist --exclude-vcs --transform 's|^\.|whorl-$(VERSION)|S' .
	cd dist/arch && PKGDEST=.. makepkg --force $(MAKEPKG_OPTIONS)

# Put a translation in packaging/po/LANGUAGE.po, and make install compiles it.
pot: ## Write the template for translators
	@mkdir -p dist
	@find Sources -name '*.swift' | sort | xgettext --files-from=- --language=C --from-code=UTF-8 --keyword= --keyword=tr \
		--package-name=whorl --output=dist/whorl.pot 2>/dev/null

clean: ## Remove all that was built
	rm -rf .build dist 2>/dev/null || $(AS_ROOT) rm -rf .build dist

include packaging/debian-packages.mk packaging/install.mk Tests/tests.mk
