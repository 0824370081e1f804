# The tests, the benchmarks and the linters. The Makefile includes this.

STAGE = $(CURDIR)/.build/stage
SYSTEMS = $(CURDIR)/.build/container
LATEST_RELEASE = $(CURDIR)/.build/releases/63bdb82
PACKAGE = WHORL_TEST_PACKAGE=$$(realpath dist/whorl_*.deb) WHORL_TEST_DESKTOP_PACKAGE=$$(realpath dist/whorl-desktop_*.deb)

SWIFT_FILES = Package.swift $(shell find Sources Tests -name '*.swift')
SCRIPTS = .ci/run $(shell grep -rl '^.!/bin/sh' debian packaging Tests --exclude-dir=whorl --exclude-dir=whorl-desktop --exclude-dir=.debhelper --exclude='*.swift')
NEWER_LIBPAM = .build/libpam-13
STUB_MODULE = $(CURDIR)/.build/stub-module.so
TEST_VARIABLES = WHORL_TEST_STAGE=$(STAGE) WHORL_TEST_LATEST_RELEASE=$(LATEST_RELEASE) WHORL_TEST_STUB_MODULE=$(STUB_MODULE)
run-tests = $(AS_ROOT) env $(TEST_VARIABLES) $(1)/WhorlPackageTests.xctest --testing-library swift-testing --filter $(2)

.PHONY: test test-build test-tools test-libpam test-newer-libpam test-address test-package test-desktops test-laptop test-browser test-distributions test-selinux \
	distribution-packages latest-release stress soak fuzz bench bench-laptop audit-surface picture stage lint format

# The system tests spend most of their time waiting, so they run in four parts, side by side.
FIRST_PART = 'SystemTests\.[A-C]'
SECOND_PART = 'SystemTests\.([D-K]|SecretTests)'
THIRD_PART = 'SystemTests\.([L-Q]|Reader)'
run-system-tests = \
	$(call run-tests,$(1),$(FIRST_PART)) >.build/part-1.log 2>&1 & first=$$!; \
	$(call run-tests,$(1),$(SECOND_PART)) >.build/part-2.log 2>&1 & second=$$!; \
	$(call run-tests,$(1),$(THIRD_PART)) >.build/part-3.log 2>&1 & third=$$!; \
	$(call run-tests,$(1),SystemTests --skip SoakTests --skip $(FIRST_PART) --skip $(SECOND_PART) --skip $(THIRD_PART)); status=$$?; \
	for part in $$first $$second $$third; do wait $$part || status=1; done; cat .build/part-[123].log; exit $$status

# The system tests and those on libpam block their threads, which would starve the others, so each kind has a run of its own. The unit
# tests take turns, because their daemons share one loop, and on a slow machine a busy one would make the others time out.
test: test-build ## Run the unit and system tests. ONLY= picks tests by a part of their name, here and below
ifdef ONLY
	$(call run-tests,$(DEBUG),'(Unit|System)Tests.*$(ONLY)')
else
	$(call run-tests,$(DEBUG),UnitTests --skip LibpamTests --no-parallel)
	$(MAKE) --no-print-directory -j2 test-libpam test-newer-libpam
	$(call run-system-tests,$(DEBUG))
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

$(STUB_MODULE): Tests/Tools/StubModule/Stub.swift | all
	swiftc -enable-experimental-feature Embedded -wmo -Osize -swift-version 6 -warnings-as-errors -emit-library -use-ld=lld \
		-import-objc-header Tests/Tools/StubModule/bridge.h -lpam $< -o $@

test-tools:
	@packaging/need-packages $(DEMO_PACKAGES) $(TEST_PACKAGES)
	@$(AS_ROOT) Tests/Rigs/Packages/unpack-packages .build/unpacked $(UNPACKED_PACKAGES)
	@$(AS_ROOT) Tests/Rigs/Packages/unpack-fprintd .build/unpacked/usr/lib/fprintd-13
	@Tests/Rigs/Packages/unpack-libpam $(NEWER_LIBPAM)
	@Tests/Rigs/Packages/unpack-libfprint .build/libfprint-13

# The build, installed where the tests' sandboxes lay it over /usr and /etc.
stage:
	rm -rf $(STAGE)
	$(MAKE) --no-print-directory install PREFIX=/usr LIB_DIR=/usr/lib/$$($(CC) -print-multiarch) PASSCODE_STACK=common-auth ZSH_DIR=vendor-completions DESTDIR=$(STAGE) >/dev/null
	install -D -t $(STAGE)/usr/local/bin $(wildcard $(TOOLS)/whorl-test-host $(TOOLS)/whorl-test-window $(TOOLS)/vault-example)

# The parsers block their threads for minutes, in which the other tests' proofs would expire.
stress: export WHORL_TEST_LONG = 1
stress: test-build ## Run the seeded tests at full length
	$(call run-tests,$(DEBUG),'LockoutTests|CoreTests|SchedulerTests' --no-parallel)
	$(call run-tests,$(DEBUG),ParserTests)
	$(MAKE) --no-print-directory -j2 test-libpam test-newer-libpam
	$(call run-tests,$(DEBUG),'SystemTests.*(FaultTests|racing|is.killed)')

soak: export WHORL_TEST_LONG = 1
soak: test-build ## Make 10,000 mixed requests, while Whorl's processes are killed at random
	$(call run-tests,$(DEBUG),SoakTests)

# sudo cannot load a sanitized PAM module. So the whole suite runs with the plain module, and then the module's tests that
# need only the test host run with the sanitized one.
ADDRESS = .build/address/debug
MODULE_TESTS = 'ModuleTests|PresenceTests|lines.that.enable' --skip 'sudo|faillock|modules.after|shipped.lines|is.small'
test-address: export ASAN_OPTIONS = detect_leaks=0
test-address: test-build ## Run the unit and system tests under AddressSanitizer
	WHORL_SANITIZER=1 $(BUILD_DEBUG) --build-tests --disable-xctest --sanitize=address --scratch-path .build/address
	@$(MAKE) --no-print-directory stage BUILD=$(ADDRESS) TOOLS=$(ADDRESS) MODULE=$(BUILD)/libpam_whorl.so
	$(call run-tests,$(ADDRESS),UnitTests --skip LibpamTests --no-parallel)
	$(call run-tests,$(ADDRESS),LibpamTests)
	export WHORL_SANITIZER=1; $(call run-system-tests,$(ADDRESS))
	@$(MAKE) --no-print-directory stage BUILD=$(ADDRESS) TOOLS=$(ADDRESS)
	$(call run-tests,$(ADDRESS),$(MODULE_TESTS))

test-package: deb test-build ## Install the package on a bare Debian in a container
	@packaging/need-packages $(CONTAINER_PACKAGES)
	lintian --fail-on error dist/whorl*.deb
	$(AS_ROOT) install -d -m 700 $(SYSTEMS)
	$(AS_ROOT) Tests/Suites/Install/make-root $(SYSTEMS)/debian dist/whorl_*.deb
	WHORL_TEST_ROOT=$(SYSTEMS)/debian $(PACKAGE) $(call run-tests,$(DEBUG),InstallTests)

test-desktops: deb test-build ## Try the package under real lock screens, greeters and dialogs
	@packaging/need-packages $(CONTAINER_PACKAGES)
	$(AS_ROOT) install -d -m 700 $(SYSTEMS)
	$(AS_ROOT) Tests/Suites/Desktop/make-root $(SYSTEMS)/desktops
	WHORL_TEST_DESKTOPS=$(SYSTEMS)/desktops $(PACKAGE) $(call run-tests,$(DEBUG),'DesktopTests.*$(ONLY)' --no-parallel)

test-laptop: deb test-build $(if $(filter-out UpgradeTests VendorDriverTests,$(ONLY)),,latest-release) ## Try the package on an emulated laptop
	@packaging/need-packages $(LAPTOP_PACKAGES)
	$(AS_ROOT) install -d -m 700 $(SYSTEMS)
	$(AS_ROOT) Tests/Rigs/Laptop/make-disk $(SYSTEMS)/laptop
	WHORL_TEST_LAPTOP=$(SYSTEMS)/laptop $(PACKAGE) $(call run-tests,$(DEBUG),'LaptopTests.*$(ONLY)' --skip 'BrowserTests|SELinuxTests' --experimental-maximum-parallelization-width 2)

test-browser: deb test-build latest-release ## Try passkeys in Chromium and Firefox, on an emulated laptop
	@packaging/need-packages $(LAPTOP_PACKAGES)
	$(AS_ROOT) install -d -m 700 $(SYSTEMS)
	$(AS_ROOT) Tests/Rigs/Laptop/make-disk $(SYSTEMS)/browser chromium,firefox-esr,openbox,libadwaita-1-0
	WHORL_TEST_OTHER_KEY=$(CURDIR)/$(DEBUG)/whorl-test-key WHORL_TEST_LAPTOP=$(SYSTEMS)/browser $(PACKAGE) $(call run-tests,$(DEBUG),'BrowserTests.*$(ONLY)' --experimental-maximum-parallelization-width 2)

distribution-packages:
	@packaging/need-packages $(CONTAINER_PACKAGES)
	$(AS_ROOT) install -d -m 700 $(SYSTEMS)
	$(AS_ROOT) Tests/Suites/Distributions/make-root $(SYSTEMS)/distributions
	$(AS_ROOT) Tests/Suites/Distributions/build-packages $(SYSTEMS)/distributions

test-distributions: distribution-packages test-build ## Build the packages for other distributions, and try each with its PAM files
	WHORL_TEST_DISTRIBUTIONS=$(SYSTEMS)/distributions $(call run-tests,$(DEBUG),'DistributionsTests.*$(ONLY)')

test-selinux: distribution-packages deb test-build ## Try the SELinux module on an emulated laptop that enforces
	@packaging/need-packages $(LAPTOP_PACKAGES)
	$(AS_ROOT) Tests/Rigs/Laptop/make-disk $(SYSTEMS)/selinux selinux-policy-default,policycoreutils-python-utils,auditd
	WHORL_TEST_SELINUX=$(SYSTEMS)/distributions/home/builder/whorl/.build/selinux/whorl.pp WHORL_TEST_LAPTOP=$(SYSTEMS)/selinux \
		$(PACKAGE) $(call run-tests,$(DEBUG),SELinuxTests)

latest-release:
	@packaging/need-packages $(BUILD_PACKAGES) $(DEB_PACKAGES)
	@Tests/Rigs/Packages/build-release $(notdir $(LATEST_RELEASE)) $(LATEST_RELEASE)

FUZZ_SECONDS ?= 600
fuzz: ## Fuzz each parser for FUZZ_SECONDS
	@packaging/need-swift
	@packaging/need-packages $(BUILD_PACKAGES)
	Tests/Tools/Fuzz/run $(FUZZ_SECONDS)

bench: all test-tools latest-release ## Compare speed and memory with fprintd and the latest release
	for product in whorl-test-host whorl-test-window whorl-bench; do $(BUILD_RELEASE) --product $$product || exit; done
	@$(MAKE) --no-print-directory stage TOOLS=$(BUILD)
	$(AS_ROOT) env $(TEST_VARIABLES) $(BUILD)/whorl-bench $(ONLY)

bench-laptop: deb latest-release ## Compare speed on the emulated laptop, with a real sensor's delays
	@packaging/need-packages $(LAPTOP_PACKAGES) swtpm
	for product in whorl-test-host whorl-test-floor whorl-bench; do $(BUILD_RELEASE) --product $$product || exit; done
	$(AS_ROOT) install -d -m 700 $(SYSTEMS)
	$(AS_ROOT) Tests/Rigs/Laptop/make-disk $(SYSTEMS)/laptop
	$(AS_ROOT) env $(TEST_VARIABLES) WHORL_TEST_LAPTOP=$(SYSTEMS)/laptop $(PACKAGE) $(BUILD)/whorl-bench laptop

audit-surface: all ## Print the lines, libraries and privileges of each process
	@$(BUILD_DEBUG) --product whorl-audit-surface >&2
	@$(DEBUG)/whorl-audit-surface $(BUILD)

picture: test-build ## Take the README's pictures from real runs of sudo and the sheet
	$(AS_ROOT) env $(TEST_VARIABLES) $(DEBUG)/whorl-picture $(CURDIR)/.build/sheet.png >.build/sudo.svg
	cp .build/sudo.svg .build/sheet.png docs

lint: ## Check the Swift, the C library, the scripts and the man pages
	@packaging/need-swift
	@packaging/need-packages $(LINT_PACKAGES)
	@swift format lint --strict --parallel $(SWIFT_FILES)
	@packaging/need-packages libsystemd-dev
	$(CC) -std=c11 -Wall -Wextra -Wpedantic -Werror -fsyntax-only Sources/C/libwhorl/whorl.c
	shellcheck $(SCRIPTS)
	! groff -t -man -ww -z docs/man/* 2>&1 | grep .

format: ## Format the Swift
	@packaging/need-swift
	@swift format --in-place --parallel $(SWIFT_FILES)
