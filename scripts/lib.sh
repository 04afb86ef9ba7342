# shellcheck shell=bash
# What the scripts share: installing what is missing, and saying so first. Sourced from the checkout's top.

PATH="$PATH:/usr/sbin:/sbin"

as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo -E -H env "PATH=$PATH" "$@" # -H, so that root's files do not land in the user's home
  else
    echo "This step needs root, and sudo is not installed. Run the script as root." >&2
    exit 1
  fi
}

# hand_back FOLDER ... gives the user what as_root has left there.
hand_back() {
  [ "$(id -u)" = 0 ] || as_root chown -fhR --from=0 "$(id -u):$(id -g)" "$@" || true
}

# need PROGRAM:PACKAGE ... installs the Debian package of each program that is not on the PATH.
need() {
  local pair missing=()
  for pair in "$@"; do
    command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  [ ${#missing[@]} = 0 ] || install_packages "${missing[@]}"
}

# need_stopped PACKAGE is for a server that the tests run themselves, and that apt would leave listening.
need_stopped() {
  command -v "$1" >/dev/null && return
  install_packages "$1"
  [ ! -d /run/systemd/system ] || as_root systemctl disable -q --now "$1"
}

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This script installs with apt-get, which this machine lacks. Install by hand: $*" >&2
    exit 1
  fi
  echo "Installing with apt-get: $*" >&2
  if [ -z "${has_package_lists:-}" ]; then
    as_root apt-get update -qq && has_package_lists=1 || true # one broken source must not stop the others
  fi
  local said
  # A machine that has just booted is often busy with its own updates, hence the wait for the lock.
  if ! said=$(as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends -o DPkg::Lock::Timeout=300 "$@" 2>&1); then
    tail -n 20 <<<"$said" >&2
    exit 1
  fi
}

need_python() {
  need python3:python3
  if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "RAI's services need Python 3.11 or newer as python3." >&2
    exit 1
  fi
  [ -x .venv/bin/pip ] || python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
}

# need_venv EXTRA leaves the project in .venv at the locked versions, and that environment on the PATH.
need_venv() {
  local stamp=".venv/installed${1:-}" project=(-c requirements.lock -e ".${1:+[$1]}")
  local pip=(.venv/bin/python -m pip install -q --disable-pip-version-check)
  need_python
  if ! cat requirements.lock pyproject.toml <(pwd) | cmp -s - "$stamp"; then
    echo "Installing RAI and its Python packages into .venv" >&2
    python3 -m venv .venv
    # uv is among the tools of `dev`, and several times as quick. It reads none of pip's settings, such as a mirror.
    if ! { [ "${1:-}" = dev ] && "${pip[@]}" -c requirements.lock uv &&
      .venv/bin/uv pip install -q --python .venv --compile-bytecode "${project[@]}"; }; then
      "${pip[@]}" "${project[@]}"
    fi
    cat requirements.lock pyproject.toml <(pwd) >"$stamp"
  fi
  PATH="$PWD/.venv/bin:$PATH"
}

# RabbitMQ, MongoDB, an S3 service and Compose, from conda-forge where micromamba is at hand.
need_servers() {
  if [ ! -d .servers/bin ] && command -v micromamba >/dev/null && [ "$(uname -m)" = x86_64 ]; then
    echo "Installing RabbitMQ, MongoDB, SeaweedFS and Compose from conda-forge into .servers" >&2
    micromamba create -q -y -p "$PWD/.servers" --override-channels -c conda-forge \
      rabbitmq-server mongodb=7.0 seaweedfs docker-compose >/dev/null # the MongoDB of docker-compose.yml
  fi
  PATH="$PATH:$PWD/.servers/bin"
  [ -n "${RAI_TEST_AMQP_URL:-}" ] || need_stopped rabbitmq-server
}

# Kubernetes and Helm, likewise. Call it after need_servers: micromamba creates nothing in a folder that exists.
need_kubernetes() {
  need containerd:containerd iptables:iptables ip:iproute2 busybox:busybox-static
  if [ ! -d .servers/kubernetes/bin ] && command -v micromamba >/dev/null && [ "$(uname -m)" = x86_64 ]; then
    echo "Installing Kubernetes and Helm from conda-forge into .servers/kubernetes" >&2
    micromamba create -q -y -p "$PWD/.servers/kubernetes" --override-channels -c conda-forge \
      kubernetes-{server,node,client}=1.34 kubernetes-helm etcd cni-plugins runc coredns >/dev/null
  fi
}

# Slurm from the system's packages, and Apptainer from conda-forge. Call it after need_servers too.
need_slurm() {
  need sbatch:slurm-client busybox:busybox-static
  need_stopped slurmctld
  need_stopped slurmd
  if [ ! -d .servers/apptainer/bin ] && command -v micromamba >/dev/null && [ "$(uname -m)" = x86_64 ]; then
    echo "Installing Apptainer from conda-forge into .servers/apptainer" >&2
    micromamba create -q -y -p "$PWD/.servers/apptainer" --override-channels -c conda-forge apptainer >/dev/null
  fi
}

# Ubuntu's chromium package only leads to a snap, so there the page's tests use a browser that is already installed.
need_browser() {
  command -v chromium chromium-browser google-chrome >/dev/null || grep -qs '^ID=ubuntu' /etc/os-release ||
    install_packages chromium
}

need_engine() {
  need dockerd:docker.io
  # Where the kernel has AppArmor on, no container starts without its parser, which docker.io only recommends.
  if grep -qs Y /sys/module/apparmor/parameters/enabled; then need apparmor_parser:apparmor; fi
}

need_image_builder() {
  need mmdebstrap:mmdebstrap mount:mount
  [ "$(id -u)" = 0 ] || need newuidmap:uidmap
}

need_engine_tools() {
  need_engine
  need docker:docker-cli # Debian 13 packages it apart from the engine
  need_image_builder
}

need_test_tools() {
  need_engine_tools
  need busybox:busybox-static curl:curl git:git unzip:unzip zsh:zsh fish:fish ip:iproute2 ps:procps
  need_browser
  need_stopped docker-registry
  need_servers
  need_kubernetes
  need_slurm
}
