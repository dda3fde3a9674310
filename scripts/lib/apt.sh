# shellcheck shell=bash
# Downloads Debian's packages for another release or architecture. apt's own configuration and state stay as they are.

# shellcheck disable=SC2034 # the callers read it
cache_root=${XDG_CACHE_HOME:-$HOME/.cache}/waitscope

# mirror_of LABEL: where this machine gets "Debian" or "Debian-Security".
mirror_of() {
  # shellcheck disable=SC2016 # apt expands it
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Label: $1" | sed -n 1p
}

# private_apt FOLDER ARCHITECTURE SUITE...
# Sets the array `apt` to an apt-get that knows only those suites, has nothing installed, and downloads into FOLDER.
# With `source` for the architecture, it knows their source packages.
private_apt() {
  local folder=$1 architecture=$2 suite main security mirror type=deb
  main=$(mirror_of Debian) security=$(mirror_of Debian-Security)
  [[ -n $main ]] || fail "apt knows no mirror of Debian" "run apt-get update, with Debian 12 among apt's sources" 125
  [[ $architecture != source ]] || type=deb-src architecture=$(dpkg --print-architecture)
  mkdir -p "$folder/lists/partial"
  touch "$folder/status"
  for suite in "${@:3}"; do
    # A fresh debootstrap has no source of security updates. Most mirrors keep them beside the rest.
    if [[ $suite == *-security ]]; then mirror=${security:-${main%/}-security}; else mirror=$main; fi
    echo "$type [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
  done >"$folder/list"
  cat >"$folder/apt.conf" <<CONFIGURATION
APT::Architecture "$architecture";
#clear APT::Architectures;
#clear APT::Update;
Acquire::Retries "3";
Acquire::Languages "none";
Dir::Etc::SourceList "$folder/list";
Dir::Etc::SourceParts "-";
Dir::State "$folder";
Dir::State::Lists "$folder/lists";
Dir::State::status "$folder/status";
Dir::Cache "$folder";
Dir::Cache::Archives "$folder";
CONFIGURATION
  apt=(env -C "$folder" apt-get -c "$folder/apt.conf")
  quietly "${apt[@]}" update --error-on=any
}

# unpack_packages FOLDER TREE: the files of every package in FOLDER. No package's scripts are run.
unpack_packages() {
  local package
  mkdir -p "$2"
  for package in "$1"/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink --no-same-owner -C "$2"
  done
}
