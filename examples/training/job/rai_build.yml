# A short run, for the sweep.
volumes:
  spirals: /data/spirals
commands:
  build:
    - python3 /src/train.py
