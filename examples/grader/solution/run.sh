for n in 1 2 3 4 5; do echo "$n $((n * n))"; done | tee squares.txt
