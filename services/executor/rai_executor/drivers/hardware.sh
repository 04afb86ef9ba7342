# shellcheck shell=sh

# hardware [WITH_GPUS] names this machine's kind, such as `64 x AMD EPYC 7763, 4 x NVIDIA A100`.
hardware() {
  cat /proc/cpuinfo ${1:+/proc/driver/nvidia/gpus/*/information} 2>/dev/null |
    sed -nE 's/^(model name|cpu|Model)[[:space:]]*:[[:space:]]*//p; s/^CPU part[[:space:]]*:/Arm/p' |
    LC_ALL=C sort | uniq -c | tr -s ' \t' '  ' | sed -E 's/^ ?([0-9]+) /\1 x /' | tr '\n' , | sed 's/,$//; s/,/, /g'
}
