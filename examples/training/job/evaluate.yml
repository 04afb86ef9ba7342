volumes:
  spirals: /data/spirals
commands:
  build:
    - python3 /src/evaluate.py /model/checkpoint.json
