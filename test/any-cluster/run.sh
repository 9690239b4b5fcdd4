#!/usr/bin/env bash
# Runs this folder's tests on Debian, after a build. Arguments go to mocha.
set -euo pipefail
cd "$(dirname "$0")/../.."
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

# Unpacked and not installed, since the package would start a service.
download() { (cd "$folder" && apt-get download -qq -o APT::Sandbox::User=root docker-registry); }
download || { apt-get update -qq && download; }
dpkg-deb --extract "$folder"/*.deb "$folder"

DOCKER_REGISTRY_PROGRAM=$folder/usr/bin/docker-registry \
  node dist/framework/cli/main.js exec -- node_modules/.bin/mocha test/any-cluster "$@"
