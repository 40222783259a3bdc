name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  archive:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - run: deploy/release.sh "$GITHUB_REF_NAME"
      - name: Run the demo from the archive, with neither Go nor npm
        run: |
          tar -xzf dist/*.tar.gz -C "$RUNNER_TEMP"
          cd "$RUNNER_TEMP"/questlog-*/
          env -i HOME="$PWD" ./questlog demo --exit
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/

  windows:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - run: GOOS=windows GOARCH=amd64 deploy/release.sh "$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v4
        with: {name: windows, path: dist/}

  try-windows:
    needs: windows
    runs-on: windows-2025
    steps:
      - uses: actions/download-artifact@v4
        with: {name: windows}
      - shell: bash
        run: |
          unzip -q ./*.zip && cd questlog-*/examples
          ../questlog.exe check anchorhead.yaml
          ../questlog.exe simulate --players 50 --population favourite

  draft:
    needs: [archive, try-windows]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: {path: dist, merge-multiple: true}
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
