# shellcheck shell=bash
# Sourced by the other scripts: finds out which system packages are missing, and installs them.

missing=()

# need PACKAGE PROBE... notes Debian's PACKAGE as missing unless one PROBE exists.
# A probe is the name of a program, or a path.
need() {
	local package=$1 probe
	for probe in "${@:2}"; do
		case $probe in
		/*) [[ -e $probe ]] && return 0 ;;
		*) PATH=$PATH:/usr/sbin:/sbin command -v "$probe" >/dev/null && return 0 ;;
		esac
	done
	missing+=("$package")
}

need_go() {
	command -v go >/dev/null && return 0
	echo "$0: Go is not on PATH. Install it from https://go.dev/dl/ and run this again." >&2
	exit 2
}

# install_missing installs what need has noted, or exits with the command that would.
install_missing() {
	((${#missing[@]})) || return 0
	local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
	if ! command -v apt-get >/dev/null; then
		echo "$0: this system has no apt-get. Install its equivalents of these Debian packages: ${missing[*]}" >&2
		exit 2
	fi
	if ((EUID != 0)); then
		if ! sudo -n true 2>/dev/null; then
			printf '%s: packages are missing. Run this, then try again:\n\n    %s\n\n' "$0" \
				"sudo apt-get update && sudo apt-get install --no-install-recommends ${missing[*]}" >&2
			exit 2
		fi
		apt=(sudo -n "${apt[@]}")
	fi
	echo "Installing ${missing[*]}" >&2
	# One dead source must not stop us: install says so if it lacks something.
	"${apt[@]}" update || true
	"${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >&2
	missing=()
}
