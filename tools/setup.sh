# shellcheck shell=bash
# What the scripts in this folder share. They write only to standard error: standard output is the stages'.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# packages_for GROUP: the Debian 12 packages that a job needs.
packages_for() {
  case $1 in
    run) echo g++ cmake ninja-build libboost1.81-dev libboost-program-options1.81-dev libboost-url1.81-dev \
      liblog4cplus-dev libssl-dev nlohmann-json3-dev ;;
    test) echo "$(packages_for run)" make ccache pkg-config libgtest-dev libgmock-dev libcppunit-dev curl openssl ;;
    bench) echo "$(packages_for test)" python3 time gnuplot-nox libtbb-dev libconcurrentqueue-dev libcaf-dev \
      wrk iproute2 ;;
    lint) echo "$(packages_for bench)" git clang-format clang-tidy shellcheck flake8 mypy ;;
  esac
}

# install_packages GROUP: installs those that are missing. On another system it is left to CMake to name them.
install_packages() {
  grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release || return 0
  local package missing=() as_root=()
  for package in $(packages_for "$1"); do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing missing packages: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    "${missing[@]}" >&2 </dev/null
}

# build PRESET [TARGET]: brings build/PRESET up to date.
build() {
  local dir=$root/build/$1
  [[ -f $dir/build.ninja ]] || cmake -S "$root" --preset "$1" --log-level=WARNING >&2
  cmake --build "$dir" --parallel "$(nproc)" --target "${2:-all}" >&2
}
