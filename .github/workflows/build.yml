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

env:
  PYTHONUTF8: "1"

jobs:
  build:
    name: ${{ matrix.system }}
    strategy:
      fail-fast: false
      matrix:
        # A bundle runs on the system that it was built on, and on newer ones.
        system: [ubuntu-22.04, windows-2022, macos-15]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Require the address of PyTorch's CPU build
        if: runner.os == 'Linux' && vars.PYTORCH_CPU_INDEX == ''
        run: |
          echo "::error::Set the repository variable PYTORCH_CPU_INDEX: see docs/installing.md, Building the bundle."
          exit 1

      - name: Run every check, and build
        if: runner.os == 'Linux'
        env:
          PIP_EXTRA_INDEX_URL: ${{ vars.PYTORCH_CPU_INDEX }}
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

      - uses: actions/upload-artifact@v5
        with:
          name: CellSel-${{ runner.os }}
          path: dist/
          compression-level: 0
          if-no-files-found: error
