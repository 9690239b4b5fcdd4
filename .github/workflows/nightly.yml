name: Nightly

on:
  schedule:
    - cron: '17 2 * * *'
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: nightly-${{ github.ref }}

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    outputs:
      jobs: ${{ steps.list.outputs.jobs }}
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - uses: ./.github/actions/build
      - name: List the cells and shards of kind-config/matrix.yaml
        id: list
        run: |
          jobs=$(node dist/framework/cli/main.js matrix --list)
          echo "jobs=$jobs" >> "$GITHUB_OUTPUT"

  cell:
    name: ${{ matrix.cell }} (${{ matrix.shard }})
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.jobs) }}
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - uses: ./.github/actions/build
      - uses: ./.github/actions/prepare-host
      - name: Run the suites on the official image
        timeout-minutes: 60
        env:
          CELL: ${{ matrix.cell }}
          SHARD: ${{ matrix.shard }}
        run: node dist/framework/cli/main.js matrix --cell "$CELL" --shard "$SHARD"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: cell-${{ matrix.cell }}-${{ strategy.job-index }}
          path: artifacts/cells
          overwrite: true
          retention-days: 7

  soak:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - uses: ./.github/actions/build
      - uses: ./.github/actions/prepare-host
      - run: node dist/framework/cli/main.js exec -- npx mocha test/variants/cni-race-delete-only.js
      - run: npm run soak

  versions:
    name: The table of versions is up to date
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - uses: ./.github/actions/build
      - run: node scripts/check-versions.js
        env:
          GH_TOKEN: ${{ github.token }}

  report:
    needs: cell
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - uses: ./.github/actions/build
      - uses: actions/download-artifact@v7
        with:
          pattern: cell-*
          merge-multiple: true
          path: artifacts/cells
      - name: Draw the grid
        if: ${{ !cancelled() }}
        run: node dist/framework/cli/main.js matrix --merge
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: report
          path: artifacts
          overwrite: true
