"""Fits a line with one recorded function, and shows that nearly every step was a replay."""

import sys

import numpy as np

import graphtree as gt


@gt.function(static="weights", parameters="rate")
def descend(weights: gt.Tensor, x: gt.Tensor, y: gt.Tensor, rate: float) -> gt.Tensor:
    error = x @ weights - y
    weights -= (x.T @ error) * rate
    return error @ error


def main() -> None:
    with gt.Stream(sys.argv[1] if len(sys.argv) > 1 else "cpu") as stream:
        points = np.linspace(-1, 1, 32, dtype=np.float32)
        x = gt.tensor(np.stack([points, np.ones_like(points)], axis=1))
        y = gt.tensor(3 * points + 2)
        weights = gt.zeros(2)
        for step in range(100):
            descend(weights, x, y, 0.03 / (1 + step / 100))
    counts = stream.statistics()
    print("y = {:.3f} x + {:.3f}".format(*weights.tolist()))
    print(f"{counts.replays} of {counts.calls} calls were replays")


if __name__ == "__main__":
    main()
