"""Step 8: the ANN that tells nuclei from other candidates. scikit-learn fits it; NumPy runs it."""

import dataclasses
import warnings
from typing import Self

import numpy as np

HIDDEN_UNITS = 10
BIAS_FREEDOM = 2.0


@dataclasses.dataclass(frozen=True, eq=False)
class ObjectFilter:
    """One layer of tanh units, on features scaled so that `low` to `high` becomes −1 to 1."""

    low: np.ndarray
    high: np.ndarray
    hidden_weights: np.ndarray
    hidden_bias: np.ndarray
    output_weights: np.ndarray
    output_bias: np.ndarray
    direct_weights: np.ndarray | None = None
    """From the scaled features straight to the output. Only users' training adds them."""

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Each row's chance of being a nucleus."""
        return (1 + np.tanh(self.logit(features) / 2)) / 2

    def logit(self, features: np.ndarray) -> np.ndarray:
        # einsum, as a matrix product would wake BLAS threads for a few hundred rows.
        scaled = _scaled(features, self.low, self.high)
        hidden = np.tanh(np.einsum("nf,fh->nh", scaled, self.hidden_weights) + self.hidden_bias)
        logit = np.einsum("nh,h->n", hidden, self.output_weights) + self.output_bias
        if self.direct_weights is not None:
            logit += np.einsum("nf,f->n", scaled, self.direct_weights)
        return logit

    def tilted(
        self, features: np.ndarray, chances: np.ndarray, weights: np.ndarray, freedom: float
    ) -> Self:
        """This filter plus a linear term, fitted so that it gives the candidates these chances.

        `freedom` is the variance expected of each new weight, for features of unit spread. As it
        goes to 0 the filter stays as it is, which none that is fitted afresh would.
        """
        from scipy.optimize import minimize

        scaled, start = _scaled(features, self.low, self.high), self.logit(features)
        mean, spread = scaled.mean(axis=0), scaled.std(axis=0) + 0.02
        # The bias is the surest thing to learn, and so is the least held back.
        terms = np.column_stack([(scaled - mean) / spread, np.full(len(scaled), BIAS_FREEDOM)])

        def loss(tilt: np.ndarray) -> tuple[float, np.ndarray]:
            logit = start + terms @ tilt
            misfit = weights @ (np.logaddexp(0, logit) - chances * logit)
            slope = (weights * ((1 + np.tanh(logit / 2)) / 2 - chances)) @ terms
            return misfit + tilt @ tilt / (2 * freedom), slope + tilt / freedom

        tilt = minimize(loss, np.zeros(terms.shape[1]), jac=True).x
        direct = tilt[:-1] / spread
        bias = self.output_bias + BIAS_FREEDOM * tilt[-1] - mean @ direct
        if self.direct_weights is not None:
            direct += self.direct_weights
        return dataclasses.replace(self, output_bias=bias, direct_weights=direct)

    @classmethod
    def undecided(cls, features: int) -> Self:
        """A filter that scores everything 0.5, to gather candidates before there is a real one."""
        shapes = features, features, (features, HIDDEN_UNITS), HIDDEN_UNITS, HIDDEN_UNITS, 1
        return cls(*(np.zeros(shape) for shape in shapes))

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        is_nucleus: np.ndarray,
        *,
        penalty: float,
        seed: int,
        weights: np.ndarray | None = None,
        validation: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> Self:
        """Fit to labelled candidates, with an L2 `penalty` that keeps it from overfitting.

        Given `validation` features and classes, stop early, as the paper does, where they fit best.
        """
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        low, high = features.min(axis=0), features.max(axis=0)
        rounds, steps = (1, 200) if validation is None else (30, 10)
        network = MLPClassifier((HIDDEN_UNITS,), "tanh", solver="lbfgs", alpha=penalty)
        network.set_params(max_iter=steps, warm_start=True, random_state=seed)
        fits = []
        for _ in range(rounds):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                network.fit(_scaled(features, low, high), is_nucleus, sample_weight=weights)
            hidden, output, *biases = (a.copy() for a in network.coefs_ + network.intercepts_)
            fits.append(cls(low, high, hidden, biases[0], output[:, 0], biases[1]))
        if validation is None:
            return fits[-1]
        return min(fits, key=lambda fit: np.square(fit(validation[0]) - validation[1]).sum())


def _scaled(features: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return 2 * (features - low) / np.where(high > low, high - low, 1) - 1
