"""Making a run's columns small enough to keep in the page. page.js unpacks them."""

import gzip
import json
from base64 import b64encode
from typing import Any

import numpy as np

from simsched.base.columns import Column

_FIGURES = 7  # that are kept of a column's range, where a millisecond is too coarse


def packed(column: Column) -> dict[str, Any]:
    """Whole numbers, each as its difference from the one before if that makes them shorter."""
    missing = ~np.isfinite(column)
    values = np.where(missing, 0, column).astype(float)
    extent = np.ptp(values) if len(values) else 0
    most_decimals = int(np.clip(_FIGURES - np.log10(extent or 1), 3, 9))
    exact = (n for n in range(most_decimals) if np.allclose(values.round(n), values, 0, 1e-9))
    decimals = next(exact, most_decimals)
    wholes = np.rint(values * 10.0**decimals).astype(np.int64)
    differences = np.diff(wholes, prepend=0)
    are_differences = bool(_digits(differences) < _digits(wholes))
    return {
        "packed": (differences if are_differences else wholes).tolist(),
        "areDifferences": are_differences,
        "decimals": decimals,
        "missing": np.flatnonzero(missing).tolist(),
    }


def compressed(content: object) -> str:
    """As gzipped JSON in base 64, in which no text of the user's can be taken for markup."""
    text = json.dumps(content, separators=(",", ":"), allow_nan=False)
    return b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def _digits(wholes: Column) -> float:
    return float(np.log1p(np.abs(wholes)).sum())
