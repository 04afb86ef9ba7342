echo "checked $(cat "$RAI_INPUT") beside $(ls /build | wc -l) files of the submission"
cmp -s "$RAI_OUTPUT" "$RAI_EXPECTED"
