# shellcheck shell=sh
# Gives a Gradescope autograder the machine that it expects. `setup` derives its image, and `run` grades what is in /src.

set -e
command -v bash >/dev/null && shell=bash || shell=sh
export PIP_BREAK_SYSTEM_PACKAGES=1 # setups call pip outside any environment

install_from() {
  mkdir -p /autograder/source /autograder/submission /autograder/results
  cp -a "$1/." /autograder/source
  cp /autograder/source/run_autograder /autograder/
}

setup() {
  install_from /src
  cd /autograder/source
  # Gradescope's images come with apt's lists, so setups do not fetch them.
  if command -v apt-get >/dev/null && grep -qsw apt ./*.sh; then apt-get update -qq || :; fi
  exec "$shell" setup.sh
}

# One that names a Bash which this image lacks, or has elsewhere, gets the shell that there is.
run_autograder() {
  read -r first_line <run_autograder || :
  # shellcheck disable=SC2086
  set -- ${first_line#??}
  case $first_line in
    '#!'*bash*) [ "$shell" = bash ] && [ -x "$1" ] || { "$shell" run_autograder; return; } ;;
  esac
  ./run_autograder
}

run() {
  [ ! -e /staff/run_autograder ] || install_from /staff # it has no setup, so they are not in the image
  rm -f /autograder/results/results.json # which its setup may have left
  mkdir -p /autograder/submission /autograder/results /build/.rai-results
  cp -a /src/. /autograder/submission
  cp /.rai/submission_metadata.json /autograder/
  cd /autograder
  status=0
  run_autograder || status=$?
  # As on Gradescope, its status matters only if it has left no results.
  [ -f /autograder/results/results.json ] || exit "$status"
  cp /autograder/results/results.json /build/.rai-results/
}

"$1"
