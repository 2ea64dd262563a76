name: Tests

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1" # Weekly, since a course breaks when a library removes something.
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

env:
  HF_HUB_CACHE: ${{ github.workspace }}/.models
  # Pushes use the versions that last passed, so that only the weekly run fails on a new release.
  PIP_CONSTRAINT: ${{ github.event_name != 'schedule' && format('{0}/.github/known-good.txt', github.workspace) || '' }}

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.15"]
        include:
          - { os: ubuntu-latest, python: "3.13" } # Colab's.
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/cache@v4
        with:
          path: .models
          key: models-${{ runner.os }}-${{ hashFiles('notebooks/*.ipynb') }}
          restore-keys: models-${{ runner.os }}-
      - name: Make room for the CUDA libraries that torch brings on Linux
        if: runner.os == 'Linux'
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - run: python course.py prefetch --size laptop
      - run: python course.py test

  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: pip install --editable '.[test,lint]'
      - run: ruff check . && ruff format --check . && mypy && lint-imports
