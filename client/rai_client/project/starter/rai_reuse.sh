# rai_build.yml runs this in /build, which holds what your last run left. It deletes all but the objects that no edit
# can have changed, and prints the flags with which `make -B` leaves those alone. It does not trust the Makefile to
# list all that an object depends on, and in any doubt the object is compiled again.

# Whether the edited files, which it reads from stdin, are nothing to $object.
are_unrelated() {
  while read -r file; do
    case $file in
      */"$stem".*) return 1 ;;
      *.c | *.cc | *.cpp | *.cxx | *.cu) set -- "$@" -e "${file##*/}" ;;
      *) grep -qaP '\x00' "$file" || return ;; # any text may be a header or hold flags
    esac
  done
  # Another source matters if it is included, or if the object names it as its own.
  [ $# = 0 ] || ! echo "$includes" | grep -qwF "$@" - "$object"
}

is_reusable() {
  stem=${object##*/} && stem=${stem%%.*}
  case $object in
    *[!A-Za-z0-9_./+-]*) return 1 ;;
    ./*/*) [ -z "$plain_mkdir" ] || return 1 ;; # which fails if the object's folder is there
  esac
  [ -z "$made_headers" ] && [ ! -e "/src/$object" ] || return
  if [ -e .made ]; then # a command after make may have compiled it with other flags
    [ -z "$(find "$object" -newer .made)" ] || return
  else # make failed, perhaps halfway through the recipe of the newest object
    [ -n "$(find "$newest" -newer "$object")" ] || return
  fi
  find /src -name "$stem.*" | grep -qE '\.(c|cc|cpp|cxx|cu)$' || return
  find /src ! -type d -newer "$object" | are_unrelated || return
  make -q "$@" "$object" </dev/null >/dev/null 2>&1
}

if [ -n "$(find . -name '*.o')" ]; then
  made_headers=$(find . -name '*.h' -o -name '*.h??' -o -name '*.hh' -o -name '*.cuh' -o -name '*.inc' |
    while read -r file; do [ -e "/src/$file" ] && [ -z "$(find "$file" -newer "/src/$file")" ] || echo "$file"; done)
  newest=$(find . -name '*.o' -exec ls -dt {} + | head -n 1)
  cp -au /src/. . # for make -q
  includes=$(grep -rhIE '^\s*#\s*include|-include ' /src)
  plain_mkdir=$(find . -type f \( -iname '*makefile*' -o -name '*.mk' \) -exec grep -E 'mkdir +[^- ]' {} +)
  find . -name '*.o' ! -type d | while read -r object; do
    if is_reusable "$@"; then echo "--assume-old=$object"; else echo "$object" >>.stale; fi
  done
  [ ! -e .stale ] || while read -r object; do rm -f "$object" "${object%.o}.d"; done <.stale
fi
find . ! -type d ! -name '*.o' ! -name '*.d' ! -name '*.dwo' ! -name '*.gcno' -delete
find . -mindepth 1 -type d -empty -delete
