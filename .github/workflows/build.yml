name: Test and build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  build:
    name: ${{ matrix.system }}
    strategy:
      fail-fast: false
      matrix:
        # The Linux bundle needs the glibc that it was built with (here 2.39) or a newer one, so take the
        # oldest Ubuntu that is not retiring. The macOS bundle needs 14, as its wheels do, wherever it is built.
        system: [ubuntu-24.04, windows-2022, macos-15]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Run every check, and build
        if: runner.os == 'Linux'
        # Wine, and so micromamba, is not needed: another job has a real Windows.
        run: |
          GOBIN="$RUNNER_TEMP/bin" go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
          PATH="$PATH:$RUNNER_TEMP/bin" .ci/run --no-wine

      - name: Test
        if: runner.os != 'Linux'
        run: python scripts/dev.py test

      - name: Build, and try the wheel and the bundle
        if: runner.os != 'Linux' && !cancelled()
        # Unset, these sign nothing. docs/installing.md says what each needs.
        env:
          CELLSEL_WINDOWS_SIGNER: ${{ vars.CELLSEL_WINDOWS_SIGNER }}
          CELLSEL_MACOS_IDENTITY: ${{ vars.CELLSEL_MACOS_IDENTITY }}
          CELLSEL_MACOS_NOTARY_PROFILE: ${{ vars.CELLSEL_MACOS_NOTARY_PROFILE }}
        run: |
          python packaging/build.py
          python packaging/check.py

      - uses: actions/upload-artifact@v7
        with:
          name: CellSel-${{ runner.os }}
          path: dist/
          compression-level: 0
          if-no-files-found: error
