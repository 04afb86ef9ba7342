# shellcheck shell=bash
# What the scripts share: installing what is missing, and saying so first. Sourced from the checkout's top.

PATH="$PATH:/usr/sbin:/sbin"

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo -E env "PATH=$PATH" "$@"; fi
}

# need PROGRAM:PACKAGE ... installs the Debian package of each program that is not on the PATH.
need() {
  local pair missing=()
  for pair in "$@"; do
    command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  [ ${#missing[@]} = 0 ] || install_packages "${missing[@]}"
}

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This script installs with apt-get, which this machine lacks. Install by hand: $*" >&2
    exit 1
  fi
  echo "Installing with apt-get: $*" >&2
  as_root apt-get update -qq || true # one broken source must not stop the others
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

# need_venv [EXTRA] leaves the project in .venv at the locked versions, and that environment on the PATH.
need_venv() {
  local stamp=".venv/installed${1:-}"
  if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "RAI's services need Python 3.11 or newer as python3." >&2
    exit 1
  fi
  if ! cat requirements.lock pyproject.toml <(pwd) | cmp -s - "$stamp"; then
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
    echo "Installing RAI and its Python packages into .venv" >&2
    python3 -m venv .venv
    .venv/bin/python -m pip install -q --disable-pip-version-check -c requirements.lock -e ".${1:+[$1]}"
    cat requirements.lock pyproject.toml <(pwd) >"$stamp"
  fi
  PATH="$PWD/.venv/bin:$PATH"
}

# RabbitMQ, MongoDB, an S3 service and Compose, from conda-forge where micromamba is at hand.
need_servers() {
  if [ ! -d .servers/bin ] && command -v micromamba >/dev/null && [ "$(uname -m)" = x86_64 ]; then
    echo "Installing RabbitMQ, MongoDB, SeaweedFS and Compose from conda-forge into .servers" >&2
    micromamba create -q -y -p "$PWD/.servers" -c conda-forge rabbitmq-server mongodb seaweedfs docker-compose >/dev/null
  fi
  PATH="$PATH:$PWD/.servers/bin"
  [ -n "${RAI_TEST_AMQP_URL:-}" ] || need rabbitmq-server:rabbitmq-server
}

need_engine_tools() {
  need dockerd:docker.io docker-init:tini mmdebstrap:mmdebstrap
}
