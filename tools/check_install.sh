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
"$python" -m build --sdist --outdir dist clone >build.log 2>&1 || { cat build.log; exit 1; }
# The lean install and the wheel both come from the sdist, and from one folder, so that the kernels are compiled once.
mkdir source
tar -xzf dist/*.tar.gz -C source --strip-components 1

"$python" -m venv lean
TEXTCLF_LEAN=1 lean/bin/python -m pip install ./source >lean.log 2>&1 || { cat lean.log; exit 1; }
if grep ERROR lean.log; then exit 1; fi
lean/bin/python -m pip check
tickets=clone/examples/tickets.jsonl
PATH=$work/lean/bin:$PATH bash clone/examples/route_tickets.sh | grep -c '"prediction":"billing"' >/dev/null
lean/bin/textclf --help >/dev/null
lean/bin/textclf train --quiet $tickets -o lean.tclf >/dev/null
lean/bin/textclf predict -m lean.tclf $tickets -o labelled.jsonl.zst
lean/bin/textclf eval --min accuracy=0.9 labelled.jsonl.zst >/dev/null
lean/bin/textclf explain -m lean.tclf $tickets --html page.html | grep -c '"explanation":' >/dev/null

names_missing() {
    local package=$1 status=0
    shift
    lean/bin/textclf "$@" $tickets >/dev/null 2>missing.log || status=$?
    [ $status = 2 ] && grep -q "pip install.*$package" missing.log || { cat missing.log; exit 1; }
}
names_missing torch predict -m clone/tests/saved_models/format1-boe.tclf
names_missing torch train --arch cnn -o cnn.tclf
names_missing sentencepiece train --tokenizer sentencepiece -o pieces.tclf
names_missing nlpaug augment --keyboard 0.1
echo "the lean install runs linear models, and names what else is missing"

# The full package, without a second download of torch: `make test` installs its dependencies and runs them.
"$python" -m venv env
env/bin/python -m pip --quiet wheel --no-deps --wheel-dir dist ./source
env/bin/python -m pip --quiet install --requirement clone/requirements-lean.txt
for source in dist/*.whl "git+file://$root"; do
    env/bin/python -m pip --quiet install --no-deps "$source"
    env/bin/python -m pip show textclf-cli | grep -c '^Requires:.* torch' >/dev/null
    PATH=$work/env/bin:$PATH bash clone/examples/route_tickets.sh | grep -c '"prediction":"billing"' >/dev/null
    test -f env/share/man/man1/textclf-predict.1
    env/bin/python -m pip --quiet uninstall --yes textclf-cli
    echo "installs and runs: $source"
done

if CC=no-such-compiler env/bin/python -m pip install --no-deps ./source >failed.log 2>&1; then exit 1; fi
grep -q "needs a C compiler" failed.log
echo "without a compiler, the install says so"
