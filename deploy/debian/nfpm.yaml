# The Debian package. scripts/release runs nfpm in an unpacked archive.
name: shoal
version: ${VERSION}
arch: ${ARCH}
section: database
maintainer: The Shoal project
description: |
  Redis Cluster server and its operator's tool
  Shoal serves stock Redis clients, standalone or as a cluster whose failovers
  lose no acknowledged write.
deb:
  predepends: [adduser]
umask: 0o022
scripts:
  preinstall: deploy/debian/preinst
  postinstall: deploy/debian/postinst
  preremove: deploy/debian/prerm
  postremove: deploy/debian/postrm
contents:
  - {src: shoal, dst: /usr/bin/shoal}
  - {src: deploy/debian/shoal.service, dst: /lib/systemd/system/shoal.service}
  # The server owns its settings and their folder, since CONFIG REWRITE replaces the file.
  - dst: /etc/shoal
    type: dir
    file_info: {mode: 0o750, owner: shoal, group: shoal}
  - src: deploy/debian/shoal.conf
    dst: /etc/shoal/shoal.conf
    type: config|noreplace
    file_info: {mode: 0o640, owner: shoal, group: shoal}
  # dpkg removes a folder only if it is empty, so data outlasts the package.
  - dst: /var/lib/shoal
    type: dir
    file_info: {mode: 0o750, owner: shoal, group: shoal}
  - {src: completions/shoal.bash, dst: /usr/share/bash-completion/completions/shoal}
  - {src: completions/shoal.zsh, dst: /usr/share/zsh/vendor-completions/_shoal}
  - {src: completions/shoal.fish, dst: /usr/share/fish/vendor_completions.d/shoal.fish}
  - {src: README.md, dst: /usr/share/doc/shoal/README.md}
  - {src: CHANGELOG.md, dst: /usr/share/doc/shoal/CHANGELOG.md}
  - {src: docs, dst: /usr/share/doc/shoal/docs}
  - {src: deploy/prometheus, dst: /usr/share/doc/shoal/deploy/prometheus}
