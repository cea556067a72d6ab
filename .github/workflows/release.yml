# Builds and tests the archive and the wheel on each system, and drafts a release from a tag.
# actionlint passes this file, but it has never run.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest Ubuntu, since a binary needs a glibc as new as the one that built it.
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2022, target: x86_64-pc-windows-gnu }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 150
    env:
      TARGET: ${{ matrix.target }}
      PYTHON: python
      AWS_EC2_METADATA_DISABLED: "true"
      CARGO_INCREMENTAL: "0"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 17
      - name: Install Rust
        run: |
          rustup toolchain install 1.95.0 --profile minimal --target "$TARGET"
          rustup default 1.95.0
      - name: Install the GNU tools that the cases use
        if: runner.os == 'macOS'
        run: |
          brew install bash coreutils findutils gnu-sed gnu-tar grep
          for tool in coreutils findutils gnu-sed gnu-tar grep; do
            echo "$(brew --prefix "$tool")/libexec/gnubin" >>"$GITHUB_PATH"
          done

      - name: Build the archive and the wheel
        run: |
          .ci/release --target "$TARGET" >built.txt
          mkdir dist
          while read -r file; do cp "${file%$'\r'}" dist; done <built.txt

      - name: Unit and property tests
        run: cargo test --locked --target "$TARGET" --workspace --exclude rowmill-tests --lib

      - name: Unpack the archive, and test the example jobs in it
        run: |
          case $TARGET in
            *-windows-*) python -m zipfile --extract dist/*.zip unpacked ;;
            *) mkdir unpacked && tar xzf dist/*.tar.gz -C unpacked ;;
          esac
          mv unpacked/rowmill-* unpacked/rowmill
          cd unpacked/rowmill
          ./rowmill run jobs/orders/job.toml
          ./rowmill test jobs/orders

      - name: Run the core cases
        # The cases are scripts for a Unix shell. `.ci/windows` runs them on the Windows build, under Wine.
        if: runner.os != 'Windows'
        env:
          ROWMILL_BINARY: unpacked/rowmill/rowmill
        run: |
          for topic in core delimited-input write-delimited map hot-java state overlap; do
            cargo test --locked -p rowmill-tests --test cases -- "$topic: "
          done

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        working-directory: dist
        run: |
          sums=$(sha256sum -- *)
          echo "$sums" >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- *
