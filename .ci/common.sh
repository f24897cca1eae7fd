# shellcheck shell=bash
# Shared by the slow checks. Each builds in a folder of its own under build/checks, and never in the checkout.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
checks=$checkout/build/checks
mkdir -p "$checks"
export CCACHE_DIR=${CCACHE_DIR:-$checks/ccache} CCACHE_NOHASHDIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

# conda_env FOLDER PACKAGE...: an environment from conda-forge, made once.
conda_env() {
  [[ -d $1 ]] || micromamba create -y --override-channels -c conda-forge -p "$@" >/dev/null
}

# requirements PYTHON KEY...: prints that list of pyproject.toml, one entry a line.
requirements() {
  "$1" -c 'import functools, sys, tomllib
print(*functools.reduce(dict.get, sys.argv[2:], tomllib.load(open(sys.argv[1], "rb"))), sep="\n")' \
    "$checkout/pyproject.toml" "${@:2}"
}

# copy_sources FOLDER: FOLDER/levan becomes a copy of the working tree without what git ignores, beside the test data.
copy_sources() {
  rm -rf "$1/levan" && mkdir -p "$1/levan"
  git -C "$checkout" ls-files -z --cached --others --exclude-standard |
    tar -C "$checkout" --null --ignore-failed-read -T - -c | tar -C "$1/levan" -x
  ln -sfn "$checkout/../shared" "$1/shared"
}

# with_build_tools PYTHON ARGUMENT...: runs PYTHON with the build requirements. Their fixed path lets ccache hit.
with_build_tools() {
  if [[ ! -d $checks/tools ]]; then
    # Only pythran's headers are used, and these builds of the others run on any Python.
    requirements "$1" build-system requires |
      "$1" -m pip install -q --no-deps --only-binary :all: --platform any --target "$checks/tools" -r /dev/stdin
  fi
  PYTHONPATH=$checks/tools "$@"
}
