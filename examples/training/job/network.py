"""A network with one hidden layer, which gives a point's chance of lying on the second spiral."""

import csv
import math
import random
from pathlib import Path

Example = list[float]  # x, y and the label
Weights = list[list[float]]  # of each hidden unit: for x, for y, its bias, and for the output


def examples(name: str) -> list[Example]:
    with Path(f"/data/spirals/{name}.csv").open(newline="") as file:
        return [list(map(float, row)) for row in csv.reader(file)]


def new_weights(width: int) -> Weights:
    draw = random.Random(0)
    return [[draw.gauss(0, 3), draw.gauss(0, 3), draw.gauss(0, 1), 0] for _ in range(width)]


def forward(weights: Weights, x: float, y: float) -> tuple[list[float], float]:
    hidden = [math.tanh(unit[0] * x + unit[1] * y + unit[2]) for unit in weights]
    logit = sum(unit[3] * value for unit, value in zip(weights, hidden, strict=True))
    return hidden, (1 + math.tanh(logit / 2)) / 2


def train_one_epoch(weights: Weights, data: list[Example], rate: float) -> None:
    for x, y, label in data:
        hidden, chance = forward(weights, x, y)
        step = rate * (chance - label)
        for unit, value in zip(weights, hidden, strict=True):
            inner = step * unit[3] * (1 - value * value)
            unit[:] = unit[0] - inner * x, unit[1] - inner * y, unit[2] - inner, unit[3] - step * value


def loss_and_accuracy(weights: Weights, data: list[Example]) -> tuple[float, float]:
    chances_of_the_truth = [1 - abs(label - forward(weights, x, y)[1]) for x, y, label in data]
    loss = -sum(math.log(max(chance, 1e-12)) for chance in chances_of_the_truth)
    return loss / len(data), sum(chance > 0.5 for chance in chances_of_the_truth) / len(data)
