#!/bin/sh
# Installs whichever of the named programs or libraries are missing, if that needs no password.
# Otherwise it names them in one line and lets the build go on.
missing=""
for program in "$@"; do
  command -v "$program" >/dev/null && continue
  case "$program" in
    bwrap) [ "$(uname)" = Linux ] && missing="$missing bubblewrap" ;;
    libgomp) [ "$(uname)" = Linux ] && ! /sbin/ldconfig -p | grep -q 'libgomp\.so\.1' &&
      missing="$missing libgomp1" ;;
    rg) missing="$missing ripgrep" ;;
    node) missing="$missing nodejs" ;;
    *) missing="$missing $program" ;;
  esac
done
[ -z "$missing" ] && exit 0

[ "$(id -u)" = 0 ] && as_root="" || as_root="sudo -n"
if command -v apt-get >/dev/null && $as_root true 2>/dev/null; then
  echo "Installing:$missing"
  $as_root apt-get update -qq &&
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing >/dev/null &&
    exit 0
fi
echo "Missing system packages. Install them with your package manager, such as: sudo apt install$missing" >&2
