#!/usr/bin/env bash
# Install the last commit from a git URL, and the tree from an sdist and from a wheel.
set -euo pipefail
repo=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$repo/.venv/bin/python" -m build --outdir dist "$repo" >build.log 2>&1 || { cat build.log; exit 1; }
"$repo/.venv/bin/python" -m venv env
for source in dist/*.whl dist/*.tar.gz "git+file://$repo"; do
    echo "Installing $source"
    env/bin/pip install --quiet "$source"
    env/bin/python "$repo/.ci/check_install.py"
    env/bin/pip uninstall --quiet --yes sklearn-receval
done
