# The Debian packages that each make target installs for itself, through packaging/need-packages.
BUILD_PACKAGES = pkgconf gettext libfprint-2-dev libgusb-dev libglib2.0-dev libpam0g-dev libsystemd-dev \
	libsodium-dev libtss2-dev liboath-dev libqrencode-dev libcrypt-dev libcbor-dev libkeyutils-dev libssl-dev
GTK_PACKAGES = libadwaita-1-dev
DEMO_PACKAGES = libpam-wrapper libnss-wrapper
TEST_PACKAGES = iproute2 login tmux systemd dbus polkitd udev umockdev strace libfaketime swtpm keyutils oathtool openssh-client git git-lfs xvfb x11-xkb-utils xdotool xss-lock \
	pinentry-gtk2 libpam-oath libxcb-xrm0 libxcb-image0 libxcb-util1 libxcb-xinerama0 libxcb-randr0 libxcb-xkb1 \
	libxkbcommon-x11-0 libev4 libcairo2 locales zsh fish curl xz-utils \
	libc-ares2 libdhash1 libini-config5 libldb2 libltdl7 libodbc2 libpopt0 libsss-certmap0 libsss-idmap0 libsss-nss-idmap0 \
	libnl-route-3-200 libtevent0 libwrap0 libnettle8 libxxhash0 openssl libxss1 libnotify4 libwayland-client0 libwayland-cursor0 libpangocairo-1.0-0 \
	openbox at-spi2-core adwaita-icon-theme librsvg2-common fonts-cantarell imagemagick x11-apps \
	flatpak gnupg pass pinentry-tty keepassxc rustc python3-gi python3-cryptography
LINT_PACKAGES = shellcheck groff-base
DEB_PACKAGES = debhelper dpkg-dev binutils xz-utils
CONTAINER_PACKAGES = lintian mmdebstrap debian-archive-keyring systemd-container
LAPTOP_PACKAGES = mmdebstrap debian-archive-keyring e2fsprogs qemu-system-x86 qemu-utils acpica-tools curl
# Installing these would change this machine's authentication, so the tests only unpack them.
UNPACKED_PACKAGES = sudo opendoas fprintd libpam-fprintd i3lock lighttpd openssh-server dunst \
	slapd ldap-utils nslcd libnss-ldapd libpam-ldapd sssd-common sssd-ldap sssd-krb5-common libnss-sss libpam-sss ecryptfs-utils libecryptfs1
