# Counts the lines of the student's squares.txt that are right. Line n is compared with line n alone, so more guesses
# earn nothing. It only reads what the job left, and runs none of it.
right=$(awk 'NR == FNR { expected[FNR] = $0; next } FNR in expected && $0 == expected[FNR] { right++ } END { print right }' \
  /staff/expected.txt /build/squares.txt)
echo "Right: ${right:-0}"
