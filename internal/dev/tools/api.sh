#!/usr/bin/env bash
# Usage: api.sh check|record APIDIFF, from the checkout's root.
# api/ has a baseline for each public package: api/tfdeploy/secrets/vault.export, and so on.
set -euo pipefail

mode=$1 apidiff=$2
parent=$(dirname "$(go list -m)")
packages=$(go list -f '{{if and (ne .Name "main") .GoFiles}}{{.ImportPath}}{{end}}' ./... | grep -Ev '/(internal|examples|cmd)(/|$)')

if [[ $mode == record ]]; then
	rm -rf api/tfdeploy api/tfdeploy.export
	for package in $packages; do
		baseline=api/${package#"$parent/"}.export
		mkdir -p "$(dirname "$baseline")"
		# Baselines name source files, which must not depend on where the checkout is.
		GOFLAGS=-trimpath "$apidiff" -w "$baseline" "$package"
	done
	exit
fi

status=0
for package in $packages; do
	if [[ ! -f api/${package#"$parent/"}.export ]]; then
		echo "$package has no baseline: run make api-baseline"
		status=1
	fi
done
# Going by the baselines also catches a package that was removed.
for baseline in $(find api -name '*.export'); do
	package=$parent/${baseline#api/}
	package=${package%.export}
	changes=$("$apidiff" -incompatible "$baseline" "$package")
	if [[ -n $changes ]]; then
		printf '%s changed incompatibly:\n%s\n' "$package" "$changes"
		status=1
	fi
done
exit $status
