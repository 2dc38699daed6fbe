name: macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: macos-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    runs-on: macos-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # some tests run an earlier release from the history
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install
        run: python -m venv .venv && .venv/bin/pip install -q -e '.[dev]'
      - name: Demo
        run: .venv/bin/fsm demo
      - name: Tests, with the reason for each one that is skipped
        run: .venv/bin/pytest -q -rs -n auto -m 'not agents and not browser and not runners' tests
      - name: Package managers leave the person's folders alone
        if: ${{ !cancelled() }}
        run: .venv/bin/pytest -q -rs -m runners tests/checkout/test_unconfined.py
