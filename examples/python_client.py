"""Clients that run plain Python. Here it is NumPy, and could be PyTorch or scikit-learn."""

import numpy as np

import fedplug as fp

TRUTH = np.array([2.0, -1.0, 0.5])
COEFFICIENTS = fp.TensorType(np.float64, TRUTH.shape)
TABLE = fp.to_type({"x": (np.float64, [None, len(TRUTH)]), "y": (np.float64, [None])})


@fp.python.computation(TABLE, result_type=(COEFFICIENTS, np.float64))
def fit(table):
    # This body runs on real arrays at each call, so `print` and `breakpoint` work in it.
    coefficients, *_ = np.linalg.lstsq(table["x"], table["y"])
    return coefficients, len(table["y"])


@fp.federated_computation(fp.FederatedType(TABLE, fp.CLIENTS))
def average_fit(tables):
    coefficients, rows = fp.federated_map(fit, tables)
    return fp.federated_mean(coefficients, weight=rows)


def main():
    random = np.random.default_rng(0)
    features = [random.normal(size=(rows, len(TRUTH))) for rows in (20, 50, 200, 80)]
    tables = [{"x": x, "y": x @ TRUTH + random.normal(0, 0.1, len(x))} for x in features]

    found = average_fit(tables)
    print(f"Coefficients: {found.round(2)}")
    np.testing.assert_allclose(found, TRUTH, atol=0.02)


if __name__ == "__main__":
    main()
