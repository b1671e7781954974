"""From where a fit starts, and the images' vectors and labels, to class vectors."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from cupl_plugin.classifier.rules import unit
from cupl_plugin.encode.encoder import Vectors
from cupl_plugin.refine.examples import Numbers
from cupl_plugin.refine.text import Start


class Fitted(NamedTuple):
    vectors: Vectors
    scale: float


def fit(start: Start, scale: float, images: Vectors, labels: Numbers, balanced: bool) -> Fitted:
    shares = softmax(100 * images @ start.improved.T, axis=1)
    shares[labels >= 0] = np.eye(len(start.improved))[labels[labels >= 0]]

    def loss(flat):
        raw = flat.reshape(start.improved.shape)
        vectors = unit(raw)
        odds = softmax(100 * images @ vectors.T, axis=1)
        slope = 100 * (odds - shares).T @ images + 300 * (vectors - start.improved)
        slope -= vectors * (slope * vectors).sum(1, keepdims=True)
        value = (
            -(shares * np.log(odds + 1e-30)).sum() + 150 * ((vectors - start.improved) ** 2).sum()
        )
        return value, (slope / np.linalg.norm(raw, axis=1, keepdims=True)).ravel().astype(float)

    found = minimize(
        loss, start.improved.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 30}
    )
    return Fitted(unit(found.x.reshape(start.improved.shape)), scale)
