name: Checks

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
  linux:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: Style and tests, command: .ci/run }
          - { name: AddressSanitizer and UBSan, command: .ci/sanitize address, installs: true }
          - { name: ThreadSanitizer, command: .ci/sanitize thread, installs: true }
          - { name: Fuzzing, command: .ci/fuzz, installs: true }
          - { name: Arm under QEMU, command: .ci/arm, conda: true }
          - { name: Wheels from the sdist, command: .ci/wheels, conda: true }
          - { name: Install from git, command: .ci/from-git }
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - if: matrix.conda
        uses: mamba-org/setup-micromamba@v3
      - if: matrix.conda
        run: sudo apt-get update -qq && sudo apt-get install -y -qq qemu-user
      - if: matrix.installs
        run: python -m venv .venv && .venv/bin/pip install -q ".[test]"
      # With CI empty, tests that need the data in ../shared are skipped, since it is not in the repository.
      - run: CI='' ${{ matrix.command }}
      - if: matrix.command == '.ci/wheels'
        uses: actions/upload-artifact@v7
        with:
          name: sdist
          path: dist/*.tar.gz

  wheels:
    name: Wheels on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2022]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pipx run --spec "cibuildwheel~=4.4" cibuildwheel --output-dir dist
      - uses: actions/upload-artifact@v7
        with:
          name: wheels-${{ matrix.os }}
          path: dist/*.whl
