# shellcheck shell=bash
# What the scripts that build for another system have in common. They run on Debian, from the top of the checkout.
. tests/server-helpers.sh
export AWS_EC2_METADATA_DISABLED=true
BUILT=${CARGO_TARGET_DIR:-$PWD/target}
TOOLS=$BUILT/cross

step() { printf '\n== %s (%d min in)\n' "$1" $((SECONDS / 60)); }

# set_for TARGET NAME VALUE gives Cargo a setting that holds for that target alone.
set_for() {
  local target=${1^^}
  export "CARGO_TARGET_${target//-/_}_$2=$3"
}

# standard_library TARGET lets Cargo build for TARGET. If rustup has not installed the target, its standard library is
# compiled once, from conda-forge's source for this compiler.
standard_library() {
  local target=$1 version
  [ ! -d "$(rustc --print target-libdir --target "$target")" ] || return 0
  version=$(rustc --version | cut -d' ' -f2)
  local root=$TOOLS/rust-$version
  local libraries=$root/lib/rustlib/$target/lib source=$root/lib/rustlib/src/rust/library
  [ -d "$source" ] || micromamba create --quiet --yes --no-deps --prefix "$root" --channel conda-forge "rust-src=$version"
  if [ ! -d "$libraries" ]; then
    RUSTC_BOOTSTRAP=1 RUSTFLAGS='-Zforce-unstable-if-unmarked --cap-lints allow' \
      cargo rustc --quiet --release --locked --manifest-path "$source/std/Cargo.toml" --crate-type rlib \
      --features backtrace,panic-unwind --target "$target" --target-dir "$root/build"
    mkdir -p "$libraries"
    cp "$root/build/$target/release/deps"/*.rlib "$libraries"
    rm -r "$root/build"
  fi
  set_for "$target" RUSTFLAGS "--sysroot=$root"
}

# test_library TARGET adds the crate behind `#[test]` to a standard library that was compiled here. It gets a manifest
# that names no `std`, since its own would compile a second one.
test_library() {
  local target=$1 root
  root=$TOOLS/rust-$(rustc --version | cut -d' ' -f2)
  local libraries=$root/lib/rustlib/$target/lib
  if [ ! -d "$libraries" ] || compgen -G "$libraries/libtest-*" >/dev/null; then return; fi
  cat >"$root/Cargo.toml" <<MANIFEST
package = { name = "test", edition = "2024" }
lib.path = "lib/rustlib/src/rust/library/test/src/lib.rs"
dependencies = { getopts = { version = "0.2", default-features = false }, libc = "0.2" }
[workspace]
MANIFEST
  RUSTC_BOOTSTRAP=1 RUSTFLAGS="--sysroot=$root --cap-lints allow" \
    cargo build --quiet --manifest-path "$root/Cargo.toml" --target "$target" --target-dir "$root/build"
  cp "$root/build/$target/debug/deps"/*.rlib "$libraries"
  rm -r "$root/build"
}

# binary_for FOLDER COMMAND... writes FOLDER/rowmill, a script through which the cases run COMMAND.
binary_for() {
  local script=$1/rowmill
  shift
  mkdir -p "${script%/*}"
  printf '#!/bin/sh\nexec %s "$@"\n' "${*@Q}" >"$script"
  chmod +x "$script"
  export ROWMILL_BINARY=$script
}

# run_cases LIST [TEXT...] runs the cases that tests/choose_cases.py chooses.
run_cases() {
  local lines arguments
  lines=$(python3 tests/choose_cases.py "$@")
  mapfile -t arguments <<<"$lines"
  cargo test --quiet --locked -p rowmill-tests --test cases -- "${arguments[@]}"
}
