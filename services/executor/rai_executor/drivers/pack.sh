# shellcheck shell=busybox
# pack BUDGET FOLDER writes how many files it has left out, the name of one, the folder as a tar, and tar's status.
# The largest go until the rest fit, since a sparse file costs the job nothing and would be sent in full.
pack() (
  left_out=$PWD/left-out-of-${2##*/}
  cd "$2" || exit
  excess=$(find . -type f -exec stat -c %s {} + 2>/dev/null | sort -n |
    awk -v budget="$1" '(total += $1) > budget { print $1; exit }')
  if [ -n "$excess" ]; then
    find . -type f -size "+$((excess - 1))c" -print0 -exec rm {} + >>"$left_out" 2>/dev/null
  fi
  touch "$left_out"
  tr -cd '\0' <"$left_out" | wc -c
  echo "$(tr '\n\0' ' \n' <"$left_out" | head -n 1)"
  tar -cf - . 2>/dev/null
  printf 'tar: %03d' $?
)
