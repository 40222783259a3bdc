#!/usr/bin/env bash
# Packs a release for this machine's platform, or for the one that GOOS and GOARCH name.
set -euo pipefail

version=${1:?usage: deploy/release.sh VERSION [FOLDER]}
root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${2:-$root/dist}"
out=$(cd "${2:-$root/dist}" && pwd)
cd "$root"

GOOS=$(go env GOOS) GOARCH=$(go env GOARCH)
export CGO_ENABLED=0 GOOS GOARCH
name=questlog-$version-$GOOS-$GOARCH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
stage=$work/$name
mkdir -p "$stage"

programs=(./cmd/questlog)
[ "$GOOS" = windows ] || programs+=(./cmd/ingest ./cmd/learner ./cmd/report)
go build -trimpath -ldflags "-s -w -X $(go list -m)/internal/app/version.stamped=$version" -o "$stage/" "${programs[@]}"
if [ "$GOOS" != windows ]; then
  library=$(GOOS='' GOARCH='' go run ./deploy/libchdb "$GOOS/$GOARCH")
  cp "$library" "$stage/libchdb.so"
  mkdir -p "$stage/licenses/libchdb"
  cp deploy/libchdb/LICENSE "$stage/licenses/libchdb/"
fi

# Tracked files only, so that no local config, key or data is shipped.
git ls-files -z LICENSE README.md CHANGELOG.md docs examples deploy/kubernetes deploy/prometheus ':!*.go' |
  tar --null -T - -cf - | tar -xf - -C "$stage"

{
  go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' "${programs[@]}"
  echo "go $(go env GOROOT)"
} | sort -u | while read -r module dir; do
  [ -n "$module" ] || continue
  mkdir -p "$stage/licenses/$module"
  find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) \
    -exec install -m 644 {} "$stage/licenses/$module/" \;
done

# The packed program has to run on the packed library, with nothing else to fall back on.
if [ "$GOOS/$GOARCH" = "$(go env GOHOSTOS)/$(go env GOHOSTARCH)" ] && [ "$GOOS" != windows ]; then
  env -i HOME="$work" "$stage/questlog" sql --data "$work/data" "SELECT 1" >/dev/null
fi

archive=$name.tar.gz
if [ "$GOOS" = windows ]; then
  archive=$name.zip
  (cd "$work" && zip -qr - "$name") >"$out/$archive"
else
  tar -czf "$out/$archive" -C "$work" "$name"
fi
(cd "$out" && shasum -a 256 "$archive" >"$archive.sha256")
echo "$out/$archive"
