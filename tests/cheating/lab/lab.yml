# Each submission is a shell script, which is told the name of the test.
name: lab1
spec: {resources: {gpu: {count: 1}}, commands: {build: [cp /src/run.sh .]}}
tests:
  - {name: secret, run: bash run.sh, args: [secret], stdin: secret.in, expect: secret.out, points: 4, visibility: hidden}
  - {name: sum, run: bash run.sh, args: [sum], stdin: sum.in, expect: sum.out, check: sh check.sh, points: 2}
  - name: mean
    run: bash run.sh
    args: [mean]
    files: [numbers.txt]
    output: mean.txt
    expect: mean.out
    tolerance: 0.001
    time: 5s
    points: 1
contest: {test: secret, runs: 2}
