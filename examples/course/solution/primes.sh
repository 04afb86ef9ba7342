awk '
  { asked[NR] = $1; if ($1 > largest) largest = $1 }
  END {
    for (n = 2; n <= largest; n++) {
      if (!(n in composite)) {
        count++
        for (multiple = n * n; multiple <= largest; multiple += n) composite[multiple] = 1
      }
      primes_up_to[n] = count
    }
    for (line = 1; line <= NR; line++) print asked[line], primes_up_to[asked[line]] + 0
  }'
