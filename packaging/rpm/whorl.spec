# One spec for Fedora and openSUSE. With "--with own_swift", Swift is taken from the PATH and not from a package.
%bcond_with own_swift
%{!?_unitdir:%global _unitdir /usr/lib/systemd/system}
%{!?_pam_moduledir:%global _pam_moduledir %{_libdir}/security}
# The tools that split debugging information off cannot read Swift's.
%global debug_package %{nil}
%global selinux_package %{_datadir}/selinux/packages/whorl.pp

Name: whorl
Version: 0.3.0
Release: 1%{?dist}
Summary: Unlock with a fingerprint or the password, at one prompt
# The programs contain the Swift runtime.
License: MIT AND Apache-2.0 WITH Swift-exception
Source0: whorl-%{version}.tar.gz

%if %{without own_swift}
BuildRequires: swift-lang >= 6.2
%endif
BuildRequires: make gettext pam-devel selinux-policy-devel systemd-rpm-macros
BuildRequires: pkgconfig(libfprint-2) pkgconfig(gusb) pkgconfig(glib-2.0) pkgconfig(libsystemd) pkgconfig(libsodium)
BuildRequires: pkgconfig(tss2-esys) pkgconfig(liboath) pkgconfig(libqrencode) pkgconfig(libcrypt) pkgconfig(libcbor)
BuildRequires: pkgconfig(libkeyutils) pkgconfig(libcrypto) pkgconfig(libadwaita-1)
Requires: pam polkit systemd
Requires(post): systemd
Requires(post): (policycoreutils if selinux-policy)
Recommends: pinentry

%description
Whorl drives fingerprint readers through libfprint and applies the rules of
Touch ID: five misses lock the fingerprint, and the password always works.
It has a PAM module, a command-line tool, a keychain, SSH keys and passkeys,
and the D-Bus interface of fprintd, whose stored prints it shares.

Installing it changes nothing until "whorl enable" is run.

%package desktop
Summary: The prompt and the settings of Whorl
Requires: whorl = %{version}-%{release}
Recommends: gtk4-layer-shell

%description desktop
The window that shows what a touch is for, and the settings for fingers, keys
and secrets.

%prep
%setup -q

%build
WHORL_PACKAGES_INSTALLED=1 make all
mkdir -p .build/selinux
cp packaging/selinux/* .build/selinux
make -C .build/selinux -f %{_datadir}/selinux/devel/Makefile whorl.pp

%install
make install DESTDIR=%{buildroot} PREFIX=/usr LIB_DIR=%{_libdir} PAM_DIR=%{_pam_moduledir} UNIT_DIR=%{_unitdir}
rm -r %{buildroot}/usr/share/pam-configs
strip %{buildroot}/usr/bin/whorl %{buildroot}/usr/bin/whorl-settings %{buildroot}/usr/libexec/whorl*
install -D -m 644 .build/selinux/whorl.pp %{buildroot}%{selinux_package}

%post
/usr/share/whorl/after-install
if [ -e /etc/selinux/config ] && semodule -X 200 -i %{selinux_package}; then
  restorecon -iR /usr/libexec/whorl* /var/lib/whorl /run/whorl /etc/pam.d/whorl-passcode || :
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  systemctl try-restart whorld.service whorl-relay.service
fi
:

%preun
# No PAM stack may be left naming a module that is about to go. If that fails, the package stays.
[ "$1" != 0 ] || whorl disable --yes

%postun
[ "$1" = 0 ] || exit 0
[ ! -e /etc/selinux/config ] || semodule -X 200 -r whorl
[ ! -d /run/systemd/system ] || systemctl daemon-reload
:

%triggerin -- authselect-libs
# Whorl's profile is made from the distribution's, so make it anew when that is updated.
if [ "$2" -gt 1 ] && authselect current --raw | grep -q '^custom/with-whorl'; then whorl enable --yes; fi
:

%files
%license LICENSE
%doc README.md CHANGELOG.md
%ghost %config %attr(644, root, root) /etc/pam.d/whorl-passcode
/etc/shadow-maint/userdel-post.d/whorl
/usr/bin/whorl
/usr/bin/git-credential-whorl
/usr/bin/pinentry-whorl
/usr/include/whorl.h
%{_libdir}/libwhorl.so*
%{_libdir}/pkgconfig/whorl.pc
/usr/libexec/whorl*
%exclude /usr/libexec/whorl-sheet
%{_pam_moduledir}/pam_whorl.so
%{_unitdir}/whorl*
/usr/lib/systemd/user/whorl-*.service
/usr/lib/sysusers.d/whorl.conf
/usr/lib/udev/rules.d/*-whorl*.rules
/usr/share/whorl
/usr/share/bash-completion/completions/whorl
/usr/share/fish/vendor_completions.d/whorl.fish
/usr/share/zsh/site-functions/_whorl
/usr/share/dbus-1/system.d/whorl.conf
/usr/share/polkit-1/actions/whorl.policy
/usr/share/man/man?/*
%{selinux_package}

%files desktop
/usr/bin/whorl-settings
/usr/libexec/whorl-sheet
/usr/share/applications/org.whorl.*.desktop
/usr/share/icons/hicolor/scalable/apps/org.whorl.Settings.svg
