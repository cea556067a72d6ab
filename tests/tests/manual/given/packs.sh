# The pack that the page walks through, where Rowmill finds it.
mkdir packs
for library in "$(dirname "$(command -v rowmill)")"/examples/libguide.{so,dylib}; do
  if [ -e "$library" ]; then ln -s "$library" packs; fi
done
export ROWMILL_PACKS=$PWD/packs
