name: lab1
deadline: 2037-02-01 23:59 America/Chicago
require: [report.txt]
counts: best
teams: true
spec:
  commands:
    build:
      - sh /src/run.sh
grade:
  files: ./grader
  run:
    - sh /staff/check.sh
score:
  pattern: 'Right: ([0-9]+)'
  best: highest
