# shellcheck shell=bash
# What the package tests share. Each takes the build directory, and works in an empty one outside the checkout.
set -euo pipefail

build=$1
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset SANDSTORM_PLUGIN_PATH

fail() {
  echo "$*" >&2
  exit 1
}

# Installs the build, moves the installation to $prefix, and puts its programs on the PATH.
install_and_move() {
  cmake --install "$build" --prefix "$work/first" >/dev/null
  prefix=$work/moved
  mv first "$prefix"
  PATH=$prefix/bin:$PATH
}

# extract PAGE DIRECTORY FILE...: each file is the code block after a line that names it, such as "`app.cfg`:".
extract() {
  local name
  mkdir -p "$2"
  for name in "${@:3}"; do
    awk -v title="\`$name\`:" '$0 == title {found = 1} found && /^```/ {if (++fences == 2) exit; next} fences' \
      "$root/docs/$1" >"$2/$name"
    [[ -s $2/$name ]] || fail "$1 has no $name"
  done
}

extract_tutorial() { extract plugins.md shop shop.h shop.cpp shop_test.cpp app.cfg CMakeLists.txt; }

# expect_discount RUNNER OPTION...: the tutorial's application prints what the tutorial says.
expect_discount() {
  local output
  output=$("$@" shop/app.cfg)
  [[ $output == "pay 1700 cents" ]] || fail "unexpected output: $output"
}
