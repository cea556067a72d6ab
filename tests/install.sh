#!/usr/bin/env bash
# The slow checks: each way to install Rowmill, a pack from `pack new`, and an ABI that has grown.
#
# Only the release archive is optimised and has every pack. The rest is built from a copy of the source
# with a few packs, in the dev profile, so that it reuses what `cargo test` has compiled.
# Name stages to run only those, as in `tests/install.sh new abi`. Without `release`, the binary that
# they start from is ROWMILL_BINARY, or else target/debug/rowmill.
repo=$(cd "$(dirname "$0")/.." && pwd)
. "$repo/tests/cases/prelude.sh"
set -E
few='logs packs processing tools'
stages=${*:-release new git path abi}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rowmill=$(cd "$repo" && realpath -m "${ROWMILL_BINARY:-target/debug/rowmill}")
export ROWMILL_HOME=$work/home
unset ROWMILL_PACKS ROWMILL_EMBED
cd "$work"

commit() { git -C "$1" init -q && git -C "$1" add -A && git -C "$1" -c user.name=test -c user.email=test@localhost commit -qm all; }
greets() { "$@" run "$work/shout/jobs/example.toml" | is 'Hello, ADA!' 'Hello, GRACE!'; }

# Runs a command that compiles in the shared build folder.
building() { env CARGO_TARGET_DIR="$work/build" CARGO_PROFILE_DEV_DEBUG=false "$@"; }

prepare() {
  mkdir source
  git -C "$repo" ls-files -z --cached --others --exclude-standard | tar cf - -C "$repo" --null -T - | tar xf - -C source
  mv source/plugins all && mkdir source/plugins
  for pack in $few; do mv "all/$pack" source/plugins; done
  (cd source && cargo update --workspace --quiet)
  commit source
  for folder in debug debug/embedded/debug; do
    mkdir -p "build/$folder"
    if [ -d "$repo/target/debug" ]; then
      tar cf - -C "$repo/target/debug" --exclude '*rowmill*' deps build .fingerprint | tar xf - -C "build/$folder"
    fi
  done
}

# A pack from `pack new`, as a debug build.
third_party() {
  [ -d shout ] || "$rowmill" pack new shout
  [ -f shout-0.1.0.tar.gz ] || building "$rowmill" pack build shout --debug
}

# An installed binary runs an example and a third party's pack, with its source and its build gone.
stands_alone() (
  third_party
  mkdir away && mv source build away
  trap 'mv "$work"/away/* "$work" && rmdir "$work/away"' EXIT
  cd "$(mktemp -d -p "$work")" && export ROWMILL_HOME=$PWD/home
  "$1" components tLogRow | sed -n '/^```toml/,/^```$/{/^```/!p}' >example.toml
  "$1" run example.toml | grep Alice
  "$1" pack install "$work/shout-0.1.0.tar.gz"
  "$1" components tShout | sed -n '/^```toml/,/^```$/{/^```/!p}' >shout.toml
  "$1" run shout.toml | is ADA
  "$1" pack new another
  ls another/vendor/rowmill/sdk/{,core/,files/}src/lib.rs
)

stage_release() {
  mkdir release && tar xzf "$("$repo/.ci/release" | sed -n 1p)" -C release --strip-components 1
  rowmill=$work/release/rowmill
  "$rowmill" pack list | grep 'comes with Rowmill' | wc -l | is "$(ls "$repo/plugins" | wc -l)"
  [ ! -e "$ROWMILL_HOME/bundled" ]
  ls release/man/rowmill.1 release/completions/_rowmill release/*rowmill_logs.*
  stands_alone "$rowmill"
}

# From `pack new` to a job, while the kernel stays the same file.
stage_new() {
  local before
  before=$(cksum <"$rowmill")
  third_party
  (cd shout && building "$rowmill" pack test && building cargo test --quiet)
  # It compiles no kit until it names one, and each kit can be had alone.
  (cd shout && cargo tree --quiet --prefix none | grep -o '^rowmill-sdk[a-z-]*' | sort -u | is rowmill-sdk rowmill-sdk-core)
  for kit in arrow files host java lines marks net regex sql text xml; do
    (cd shout && building cargo build --quiet --features "rowmill-sdk/$kit")
  done
  fails 2 "$rowmill" run shout/jobs/example.toml
  commit shout && git -C shout tag first
  for source in shout-0.1.0.tar.gz ./shout "file://$work/shout#first"; do
    building "$rowmill" pack install "$source" --debug
    greets "$rowmill"
    "$rowmill" pack remove shout
  done
  cksum <"$rowmill" | is "$before"
}

# Cargo would take one route's build for the other's, so only what Rowmill depends on is kept.
install_by() {
  rm -rf build/debug/{,embedded/debug/}.fingerprint/rowmill*
  building ROWMILL_EMBED="$few" cargo install --debug --locked --root "by-$1" "--$1" "$2" rowmill
  stands_alone "$work/by-$1/bin/rowmill"
}

stage_git() {
  install_by git "file://$work/source"
}

stage_path() {
  install_by path source/kernel

  # Without `--debug`, nothing need be named: the build script asks Cargo for every pack.
  printf '#!/bin/sh\necho "$@"; exit 1\n' >cargo && chmod +x cargo
  local script
  script=$(ls -t "$work"/build/debug/build/rowmill-????????????????/build-script-build | sed -n 1p)
  fails 1 env -C source/kernel PROFILE=release CARGO="$work/cargo" OUT_DIR=out HOST=any TARGET=any "$script"
  grep -e "--release$(printf ' --package=rowmill-%s' $few)" stdout
}

# A later ABI has one more method, which all of its calls go through, and one more entry in its module.
stage_abi() {
  third_party
  python3 - <<'P'
def insert(path, old, new):
    text = open(f"source/sdk/abi/src/{path}").read()
    assert text.count(old) == 1, old
    open(f"source/sdk/abi/src/{path}", "w").write(text.replace(old, new))

call = "fn call(&self, method: RStr<'_>, request: Packet) -> RResult<Packet, Packet>"
insert("lib.rs", call + ";", call + ";\n" + call.replace("call", "call_later") + "{ self.call(method, request) }")
insert("lib.rs", "self.0.call(", "self.0.call_later(")
insert("lib.rs", "{ open: $open }", "{ open: $open, reopen: $open }")
entry = 'pub open: extern "C" fn(host: Object) -> Object,'
insert("library.rs", entry, entry + entry.replace("open", "reopen"))
P
  (cd source && building cargo build --locked --package rowmill)
  mkdir later-kernel later-pack && cp build/debug/rowmill later-kernel
  grep -q call_later later-kernel/rowmill
  "$rowmill" pack install shout-0.1.0.tar.gz
  greets later-kernel/rowmill --packs "$(dirname "$rowmill")"
  "$rowmill" pack remove shout

  (cd later-pack && "$rowmill" pack new shout --sdk "$work/source")
  building "$rowmill" pack install later-pack/shout --debug
  grep -q call_later "$ROWMILL_HOME"/packs/shout/*/shout.*
  greets "$rowmill"
}

prepare
for stage in $stages; do
  printf '\n== %s (%d s in)\n' "$stage" $SECONDS
  "stage_$stage"
done
printf '\nAll passed in %d s: %s\n' $SECONDS "$stages"
