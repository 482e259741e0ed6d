"""An empirical audit: can one extreme patient be detected in all that a site sends in a study?

The attacker knows every other patient, how they were split, and the planted patient's record. The
requests of one real study are replayed to the site's own code many times, with and without that
patient, and the attacker applies the likelihood ratio test. Its error rates bound ε from below,
as in Nasr and others (2023), Tight auditing of differentially private machine learning.
"""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy import special, stats

from fedgauge.disclosure.gaussian import epsilon_of
from fedgauge.federation import client_app
from fedgauge.federation.messages import Envelope, Header
from fedgauge.federation.private.mechanism import NoisySums
from fedgauge.inputs.tables.table import table_of
from fedgauge.parameters.study import Study
from fedgauge.store.ledger import LEDGER
from fedgauge.store.sites import SiteStore
from tools.studies import run_stage

_PATIENTS = 300  # at each simulated site
_PLANTED_ROWS = 25
_SPLIT_SEED = "2"  # it puts the planted patient in the training part
_CODEBOOK = {name: {"low": -5, "high": 5} for name in "abc"}


def without_noise() -> contextlib.AbstractContextManager[object]:
    """Break the build: OpenDP's mechanism returns its input."""
    return mock.patch("opendp.measurements.make_gaussian", return_value=lambda sums: sums)


@dataclass(frozen=True)
class Audit:
    """The requests that a study sent to one site, and that site without and with the patient."""

    requests: list[tuple[Header, Envelope]]
    stores: tuple[SiteStore, SiteStore]
    delta: float

    @classmethod
    def of(cls, folder: Path, epsilon: float) -> "Audit":
        """Run a study on simulated patients in `folder`, and keep its requests."""
        rng = np.random.default_rng(0)
        rows = pd.DataFrame(rng.normal(size=(3 * _PATIENTS, 3)).round(2), columns=[*_CODEBOOK])
        rows["label"] = (rng.random(len(rows)) < special.expit(rows.a + rows.b)).astype(int)
        rows = rows.assign(id=rows.index.map("P{}".format), center=rows.index % 3)
        rows.to_csv(folder / "table.csv", index=False)
        given = {"table": str(folder / "table.csv"), "out": str(folder / "out"), "id_column": "id"}
        given |= {"federation": [0, 1], "ehr": {"model": "logistic"}}
        study = Study.parse(given | {"privacy": {"epsilon": epsilon, "codebook": _CODEBOOK}})
        with mock.patch.object(client_app, "reply_to", wraps=client_app.reply_to) as replies:
            for stage in ("data_prep", "federated_training"):
                run_stage(stage, "ehr", study)
        calls = [call.args for call in replies.call_args_list]
        requests = [call[:2] for call in calls if call[2] == calls[0][2]]

        site = rows[rows.center == 0]
        # Far outside every range, with many rows, and with the outcome that is least expected.
        planted = {"a": 1e9, "b": 1e9, "c": -1e9, "label": 0, "id": "planted", "center": 0}
        tables = site, pd.concat([site, pd.DataFrame([planted] * _PLANTED_ROWS)], ignore_index=True)
        stores = SiteStore(folder / "without"), SiteStore(folder / "with")
        for store, table in zip(stores, tables, strict=True):
            store.write("0", table_of(table, ["id"]))
        return cls(requests, stores, study.privacy.delta)

    def transcript(self, is_planted: bool) -> np.ndarray:
        """Return all that the site sends when it starts afresh, in units of its stated noise."""
        store = self.stores[is_planted]
        (store.path / LEDGER).unlink(missing_ok=True)
        config = {"ehr": str(store.path), "local": True}
        with mock.patch("secrets.token_hex", return_value=_SPLIT_SEED):
            replies = [client_app.reply_to(*sent, config).open(NoisySums) for sent in self.requests]
        return np.concatenate([reply.sums / reply.deviation for reply in replies])

    def exact_transcripts(self) -> tuple[np.ndarray, np.ndarray]:
        """Return what the site would send if it added no noise: without the patient, and with."""
        with without_noise():
            return self.transcript(False), self.transcript(True)

    def _mistakes(self, runs: int) -> Iterator[int]:
        """Count the false alarms, and then the misses."""
        absent, present = self.exact_transcripts()
        for is_planted in (False, True):
            sent = np.array([self.transcript(is_planted) for _ in range(runs)])
            guesses = (sent - (absent + present) / 2) @ (present - absent) > 0
            yield int(np.sum(guesses != is_planted))

    def measure(self, runs: int, confidence: float = 0.95) -> dict[str, float]:
        """Attack so many runs of each kind. Return the error rates, and ε with its lower bound."""
        mistakes = np.array([*self._mistakes(runs)])
        at_most = stats.beta.ppf((1 + confidence) / 2, mistakes + 1, runs - mistakes)

        def epsilon(rates: np.ndarray) -> float:
            mu = max(-special.ndtri(rates).sum(), 0)
            return epsilon_of(mu**2, self.delta) if math.isfinite(mu) else math.inf

        rates = mistakes / runs
        found = {"false_alarms": rates[0], "misses": rates[1], "estimate": epsilon(rates)}
        return found | {"at_least": epsilon(at_most)}
