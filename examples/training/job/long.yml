# The limit is this short only so that the example reaches it.
resources:
  limits: {time: 6s, grace: 3s}
volumes:
  spirals: /data/spirals
commands:
  build:
    - python3 /src/train.py
