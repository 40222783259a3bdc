#!/usr/bin/env bash
# Packs the four programs and libchdb for this machine's platform.
set -euo pipefail

version=${1:?usage: deploy/release.sh VERSION [FOLDER]}
root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${2:-$root/dist}"
out=$(cd "${2:-$root/dist}" && pwd)
cd "$root"

export CGO_ENABLED=0 GOOS GOARCH
GOOS=$(go env GOHOSTOS) GOARCH=$(go env GOHOSTARCH)
name=questlog-$version-$GOOS-$GOARCH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
stage=$work/$name
mkdir -p "$stage/licenses/libchdb"

programs=(./cmd/questlog ./cmd/ingest ./cmd/learner ./cmd/report)
go build -trimpath -ldflags "-s -w -X $(go list -m)/internal/app/version.stamped=$version" -o "$stage/" "${programs[@]}"
library=$(go run ./deploy/libchdb)
cp "$library" "$stage/libchdb.so"

# Tracked files only, so that no local config, key or data is shipped.
git ls-files -z LICENSE README.md docs examples deploy/kubernetes deploy/prometheus ':!*.go' |
  tar --null -T - -cf - | tar -xf - -C "$stage"

cp deploy/libchdb/LICENSE "$stage/licenses/libchdb/"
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
env -i HOME="$work" "$stage/questlog" sql --data "$work/data" "SELECT 1" >/dev/null

tar -czf "$out/$name.tar.gz" -C "$work" "$name"
(cd "$out" && shasum -a 256 "$name.tar.gz" >"$name.tar.gz.sha256")
echo "$out/$name.tar.gz"
