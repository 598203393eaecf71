# shellcheck shell=bash
# What the scripts in this folder share. They write only to standard error: standard output is the stages'.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# packages_for GROUP: the Debian 12 packages that a job needs. Its GCC and CMake are too old to be among them.
packages_for() {
  case $1 in
    run) echo ninja-build libboost1.81-dev libboost-program-options1.81-dev libboost-url1.81-dev \
      liblog4cplus-dev libssl-dev nlohmann-json3-dev pkg-config prometheus-cpp-dev libjs-chart.js \
      node-dagre-layout libboost-json1.81-dev libcurl4-openssl-dev libnats-dev libsystemd-dev ;;
    test) echo "$(packages_for run)" make ccache libgtest-dev libgmock-dev libcppunit-dev curl openssl \
      python3 gnuplot-nox chromium spin ;;
    package) echo "$(packages_for test)" git clang-22 libclang-rt-22-dev dpkg-dev file gdb ;;
    fuzz) echo "$(packages_for run)" ccache clang-22 libclang-rt-22-dev ;;
    reference) echo doxygen ;;
    bench) echo "$(packages_for test)" time libtbb-dev libconcurrentqueue-dev libcaf-dev wrk iproute2 libyaml-0-2 ;;
    lint) echo "$(packages_for bench)" git clang-format-22 clang-tidy-22 shellcheck flake8 mypy man-db ;;
  esac
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# install_packages GROUP: installs those that are missing. On another system it is left to CMake to name them.
install_packages() {
  grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release || return 0
  local package missing=()
  for package in $(packages_for "$1"); do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing missing packages: ${missing[*]}" >&2
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    "${missing[@]}" >&2 </dev/null
}

# unpack PACKAGE PATH: puts one program of a Debian package in build/tools, unless it is on the PATH. Installing a
# server's package would also start the server.
PATH=$PATH:$root/build/tools
unpack() {
  command -v "${2##*/}" >/dev/null && return 0
  local work=$root/build/tools/$1.unpacking
  mkdir -p "$work"
  # A machine that had every package already may have no lists yet.
  apt-cache show "$1" &>/dev/null || as_root apt-get update -qq >&2
  (cd "$work" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$1" && dpkg-deb -x ./*.deb . && mv "./$2" ..) >&2
  rm -r "$work"
}

# fetch_otlp_schema: puts a Python with OpenTelemetry's published schema in build/tools/otlp. Debian has none, so it
# comes from conda-forge. Without micromamba that one test is skipped, except in CI.
fetch_otlp_schema() {
  [[ -x $root/build/tools/otlp/bin/python ]] || ! command -v micromamba >/dev/null ||
    micromamba create --yes --quiet --prefix "$root/build/tools/otlp" --channel conda-forge opentelemetry-proto >&2
}

# fetch_node_packages: installs the browser's driver and the linter of JavaScript in tests/browser/node_modules.
fetch_node_packages() {
  local dir=$root/tests/browser
  [[ $dir/node_modules/.package-lock.json -nt $dir/package-lock.json ]] ||
    npm ci --prefix "$dir" --ignore-scripts --no-audit --no-fund >&2
}

# build PRESET [TARGET]: brings build/PRESET up to date.
build() {
  local dir=$root/build/$1
  [[ -f $dir/build.ninja ]] || cmake -S "$root" --preset "$1" --log-level=WARNING >&2
  cmake --build "$dir" --parallel "$(nproc)" --target "${2:-all}" >&2
}
