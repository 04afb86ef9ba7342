# Counts the lines of the student's squares.txt that are right. It only reads what the job left, and runs none of it.
echo "Right: $(sort -u /build/squares.txt | grep -cxFf /staff/expected.txt)"
