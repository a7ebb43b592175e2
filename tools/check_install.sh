#!/usr/bin/env bash
# Installs the committed tree as users would, away from the checkout, and runs an example with each install.
# The argument is a Python that has pip and build.
set -euo pipefail
python=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
root=$(git rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export PIP_CONSTRAINT=$root/constraints.txt

git clone --quiet "$root" clone
"$python" -m build --outdir dist clone >build.log 2>&1 || { cat build.log; exit 1; } # the wheel comes from the sdist

"$python" -m venv env
for source in dist/*.whl "git+file://$root"; do
    env/bin/python -m pip --quiet install "$source"
    PATH=$work/env/bin:$PATH bash clone/examples/route_tickets.sh | grep -c '"prediction":"billing"' >/dev/null
    test -f env/share/man/man1/textclf-predict.1
    env/bin/python -m pip --quiet uninstall --yes textclf-cli
    echo "installs and runs: $source"
done

if CC=no-such-compiler env/bin/python -m pip install dist/*.tar.gz >failed.log 2>&1; then exit 1; fi
grep -q "needs a C compiler" failed.log
echo "without a compiler, the install says so"
