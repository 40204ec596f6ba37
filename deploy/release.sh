#!/usr/bin/env bash
# Usage: deploy/release.sh VERSION OS/ARCH...
# Writes an archive for each platform, and their checksums, to dist/VERSION.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${1-}
if [[ $# -lt 2 || ! $version =~ ^[0-9A-Za-z][0-9A-Za-z.+-]*$ ]]; then
  echo "give a version and at least one platform, as in: make release VERSION=v0.1.0 PLATFORMS=linux/amd64" >&2
  exit 2
fi
shift

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "dist/$version"
export CGO_ENABLED=0 COPYFILE_DISABLE=1 # macOS's tar would add files of its own
shopt -s nullglob nocaseglob

for platform in "$@"; do
  export GOOS=${platform%/*} GOARCH=${platform#*/}
  name=outbox-relay_${version}_${GOOS}_$GOARCH
  go build -trimpath -ldflags "-s -w -X main.release=$version" -o "$stage/$name/outbox-relay" ./cmd/outbox-relay
  cp -R LICENSE README.md CHANGELOG.md docs schema.sql relay.schema.json "$stage/$name"

  go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/outbox-relay | sort -u |
    while read -r module dir; do
      for file in "$dir"/{licen[cs]e,copying,notice}*; do
        [[ -f $file ]] || continue
        printf '\n===== %s: %s =====\n\n' "$module" "${file##*/}"
        cat "$file"
      done
    done >"$stage/$name/THIRD_PARTY_LICENSES"

  tar -czf "dist/$version/$name.tar.gz" -C "$stage" "$name"
done

cd "dist/$version"
shasum -a 256 -- *.tar.gz | tee checksums.txt
