"""Imputation and held-out likelihood on a table, beside the usual baselines.

Usage: python experiments/benchmarks/tables.py FILE FOLDS MASKS MINUTES. Of five folds, the first FOLDS are
held out in turn, and MASKS times a tenth of their cells is hidden.
"""

import sys
import tempfile

import numpy as np
import torch
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.special import logsumexp
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import KNNImputer
from sklearn.model_selection import KFold

import debm
from debm.data import load_dataset


def one_hot(rows, values):
    """(N, D, S), all zero at a missing cell."""
    return (rows[..., None] == np.arange(values)).astype(np.float32)


def nearest_neighbours(train, gappy, values):
    def with_gaps(rows):
        return np.where(rows[..., None] < 0, np.nan, one_hot(rows, values)).reshape(len(rows), -1)

    return KNNImputer().fit(with_gaps(train)).transform(with_gaps(gappy)).reshape(*gappy.shape, values).argmax(-1)


def forests(train, gappy, values):
    """One forest a column. It also trains on a copy with hidden cells, so that it knows them when it meets them."""
    hidden = np.where(np.random.default_rng(0).random(train.shape) < 0.1, -1, train)
    inputs, targets, filled = np.concatenate([train, hidden]), np.concatenate([train, train]), gappy.copy()
    for site in range(train.shape[1]):
        known, asked = targets[:, site] >= 0, gappy[:, site] < 0
        seen, unseen = (one_hot(np.delete(rows, site, 1), values) for rows in (inputs[known], gappy[asked]))
        forest = RandomForestClassifier(random_state=0, n_jobs=-1).fit(
            seen.reshape(len(seen), -1), targets[known, site]
        )
        filled[asked, site] = forest.predict(unseen.reshape(len(unseen), -1))
    return filled


def chow_liu(train, test, real, smoothing):
    """Log-probabilities under the best tree, with missing cells summed out by message passing."""
    x = one_hot(train, real.shape[1])
    joint = np.einsum("nia,njb->ijab", x, x, optimize=True) + smoothing * np.einsum("ia,jb->ijab", real, real) + 1e-30
    joint /= joint.sum((2, 3), keepdims=True)
    information = (joint * np.log(joint / joint.sum(2, keepdims=True) / joint.sum(3, keepdims=True))).sum((2, 3))
    order, parents = breadth_first_order(minimum_spanning_tree(-np.triu(information + 1, 1)), 0, directed=False)
    messages = np.where(test[..., None] < 0, real, one_hot(test, real.shape[1])).astype(float)
    for site in order[:0:-1]:
        pair = joint[parents[site], site]
        messages[:, parents[site]] *= messages[:, site] @ (pair / pair.sum(1, keepdims=True)).T
    return np.log(messages[:, 0] @ joint[0, order[1]].sum(1))


def mixture(train, test, real, components, smoothing):
    """Log-probabilities under a mixture of products, fitted by EM."""
    x, y = (one_hot(rows, real.shape[1]).reshape(len(rows), -1) for rows in (train, test))
    shares = np.random.default_rng(0).dirichlet(np.full(components, 0.1), len(x)).astype(np.float32)
    for _ in range(60):
        counts = (shares.T @ x).reshape(components, *real.shape) + smoothing * real + 1e-30
        logits = np.log(counts / counts.sum(-1, keepdims=True)).reshape(components, -1).astype(np.float32)
        prior = np.log((shares.sum(0) + 1e-3) / (len(x) + 1e-3 * components))
        shares = torch.from_numpy(x @ logits.T + prior).softmax(1).add_(1e-12).numpy()
    return logsumexp(y @ logits.T + prior, 1)


def tuned(method, train, test, real, choices):
    """Choose on a tenth of the training rows, then fit to them all."""
    cut = len(train) // 10
    return method(
        train, test, real, *max(choices, key=lambda each: method(train[cut:], train[:cut], real, *each).mean())
    )


def fold_results(train, test, sizes, masks, minutes):
    """For each method, its correctly filled cells in each test row, and each row's log-probability."""
    labels = {f"x{site + 1}": list(range(size)) for site, size in enumerate(sizes)}
    with tempfile.TemporaryDirectory() as out:
        data = np.where(train < 0, np.nan, train)
        model = debm.fit(data, read={"labels": labels}, minutes=minutes, out=out, progress=False)
    truth, values = np.tile(test, (masks, 1)), max(sizes)
    hidden = (np.random.default_rng(0).random(truth.shape) < 0.1) & (truth >= 0)
    gappy, real = np.where(hidden, -1, truth), np.arange(values) < np.array(sizes)[:, None]
    filled = {"debm": model.fill(gappy)[0].numpy()}
    filled |= {"KNNImputer": nearest_neighbours(train, gappy, values), "forests": forests(train, gappy, values)}
    correct = {
        name: ((rows == truth) & hidden).reshape(masks, len(test), -1).sum((0, 2)) for name, rows in filled.items()
    }
    choices = [(components, smoothing) for components in (4, 8, 16, 48, 128) for smoothing in (0.003, 0.1, 0.5)]
    log_probs = {
        "debm": model.log_prob(test).numpy(),
        "Chow-Liu": tuned(chow_liu, train, test, real, [(0.01,), (0.1,), (0.5,)]),
        "mixture": tuned(mixture, train, test, real, choices),
    }
    print(f"fold: best step {model.step}, {model.doubt or 'reliable'}", file=sys.stderr)
    return {name: hits * len(test) / hidden.sum() for name, hits in correct.items()}, log_probs


if __name__ == "__main__":
    dataset = load_dataset(sys.argv[1])
    table = np.random.default_rng(0).permutation(torch.cat([dataset.train, dataset.valid]).numpy())
    splits = list(KFold(5).split(table))[: int(sys.argv[2])]
    folds = [
        fold_results(table[a], table[b], dataset.space.sizes, int(sys.argv[3]), float(sys.argv[4])) for a, b in splits
    ]
    for title, parts in zip(("accuracy", "log-likelihood"), zip(*folds, strict=True), strict=True):
        by_row = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        for name, values in by_row.items():
            lead = by_row["debm"] - values
            error = lead.std() / len(lead) ** 0.5
            print(f"{title} {name}: {values.mean():.4f}; debm leads by {lead.mean():.4f} +- {error:.4f}")
