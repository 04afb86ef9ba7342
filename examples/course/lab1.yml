# Hand in primes.sh. For each number n on its input, it prints n and how many primes there are up to n.
name: lab1
deadline: 2037-02-01 23:59 America/Chicago
require: [primes.sh, report.txt]
counts: best
spec:
  commands:
    build:
      - sh -n /src/primes.sh
      - cp /src/primes.sh .
tests:
  - {name: small, run: sh primes.sh, stdin: tests/small.in, expect: tests/small.out, points: 2}
  - {name: edges, run: sh primes.sh, stdin: tests/edges.in, expect: tests/edges.out, points: 1}
  - {name: large, run: sh primes.sh, stdin: tests/large.in, expect: tests/large.out, points: 2,
     time: 20s, visibility: after_due_date}
contest: {test: large, runs: 3}
