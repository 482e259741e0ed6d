"""A site's patients under a release of the ehr track."""

import math
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from fedgauge.assessment.cases import FEWEST_CASES, Cases, Options
from fedgauge.assessment.checks.check import Check, Difference
from fedgauge.assessment.checks.tables import TableChecks
from fedgauge.errors import InputError, listing
from fedgauge.estimators.classifier.priors import parse_prior
from fedgauge.estimators.results import GLOBAL, Estimate
from fedgauge.estimators.risk import baselines, metrics, ofa
from fedgauge.estimators.risk.auto import Patients, auto_estimates, readings
from fedgauge.inputs.tables.cells import name_key
from fedgauge.inputs.tables.schema import TableSchema, encode
from fedgauge.inputs.tables.table import Table, read_table, table_from_frame
from fedgauge.models.autoencoder.profile import site_profile
from fedgauge.models.trees import forest
from fedgauge.records import FloatArray, IntArray, fingerprint_arrays
from fedgauge.release.folder import SCHEMA, SOURCE, Release
from fedgauge.release.trees import ENCODER, MODEL, TableSource, patients_of
from fedgauge.store.tensors import read_tensors

_FEWEST_EVENTS = 5


class TableCases(Cases):
    table: Table

    def __init__(self, release: Release, data: Path | pd.DataFrame, options: Options) -> None:
        self.release, self.options = release, options
        self.schema = release.read(TableSchema, SCHEMA)
        self.source = release.read(TableSource, SOURCE)
        self.metrics = [m for m in metrics.METRICS if m != "flagged"]
        self.threshold: float = options.threshold or self.source.threshold
        self.prevalence = _prevalence(options)
        self.has_prior = self.prevalence is not None
        self.table = table = self._read(data)
        self.name = Path(table.source).name
        id_column = options.id_column or (
            self.schema.id_column and table.find(self.schema.id_column)
        )
        self._has_ids, self.id_name = bool(id_column), id_column or "row"
        self.ids = (
            table.text(id_column, "the id")
            if id_column
            else pd.Series(np.arange(1, len(table) + 1))
        )
        label_column = options.label_column or self.schema.outcome.column
        if options.label_column:
            table.column(label_column, "the outcome")
        self.labels = (
            self.read_labels(table, label_column)
            if options.read_labels
            else np.full(len(table), -1)
        )
        self.encoded = encode(table, self.schema, checked_later=True)
        self.margins = forest.margins(
            release.file(MODEL).read_bytes(), self.encoded.features, self.source.missing
        )
        self.risks = self.source.calibration.risk(self.margins)
        self.effects = self.source.effects_for(options.site)

    def _read(self, data: Path | pd.DataFrame) -> Table:
        names = [column.name for column in self.schema.columns]
        text = [
            n for n in (self.options.id_column or self.schema.id_column, self.options.group_by) if n
        ]
        text = [name for name in text if name_key(name) not in map(name_key, names)]
        if isinstance(data, pd.DataFrame):
            table = table_from_frame(data, "the DataFrame", text)
        elif data.is_dir() or data.suffix.lower() in (".npz", ".png", ".jpg", ".jpeg"):
            raise InputError(
                f"{data}: this release is for a table of patients, not for images. Give a CSV file."
            )
        else:
            table = read_table(data, names, text)
        if not any(map(table.find, names)):
            raise InputError(
                f"{table.source}: has none of the model's columns ({listing(names, 4)}). Its "
                "own are "
                f"{listing(table.cells.columns, 4)}. Check that it has a header, and is meant "
                "for this release."
            )
        return table

    @property
    def digest(self) -> str:  # type: ignore[override]
        return fingerprint_arrays({"features": self.encoded.features.T})[:12]

    @cached_property
    def _patients(self) -> Patients:
        log_odds = self.source.calibration.log_odds(self.margins)
        return patients_of(
            self.schema, self.encoded.features, log_odds, self.threshold, self.effects
        )

    def checks(self) -> tuple[list[Check], list[Difference]]:
        checks = TableChecks(self.table, self.encoded, self.schema, self.source.gain)
        return checks.run(self.ids if self._has_ids else None), checks.differences()

    def read_labels(self, table: Table, column: str) -> IntArray:
        outcome = self.schema.outcome.model_copy(update={"column": column})
        labels = outcome.read(table)
        if (outcome.positive or outcome.negative) and table.find(column) and (labels < 0).all():
            return type(outcome)(column=column).read(table)  # 1 and 0, not the study's codes
        return labels

    def auto(self, rows: IntArray | None, audit: IntArray | None) -> list[Estimate]:
        if rows is None:
            return auto_estimates(self._patients, self.effects, self.prevalence, audit)
        return auto_estimates(
            self._patients.rows(rows), self.effects, None, None if audit is None else audit[rows]
        )

    def published(self) -> list[Estimate]:
        source, site, n = self.source, self.options.site, len(self)
        kept = metrics.METRICS if self.threshold == source.threshold else ("auc",)
        others = [
            {m: values[m] for m in kept} for name, values in source.measured.items() if name != site
        ]
        encoder = read_tensors(self.release.file(ENCODER))[0]
        profile = site_profile(
            self.encoded.features, self.schema, encoder, min(self.release.card.min_cell, n)
        )
        p_pred = float(special.expit(self.margins.astype(float)).mean())
        factors = ofa.Factors.of(
            profile, source.profiles, n, self.prevalence or self.risks.mean(), p_pred
        )
        eta_from = "the stated prevalence" if self.prevalence else "the model's mean risk"
        return [
            *ofa.ofa_estimates(
                factors, ofa.without(source.points, site), source.federation_auc, eta_from
            ),
            *baselines.concordance_estimates(self.risks, self._patients.flagged),
            *baselines.site_mean_estimates(others),
            *baselines.source_estimates({metric: source.validation[metric] for metric in kept}),
        ]

    def measure(self, rows: IntArray | None, labels: IntArray) -> dict[str, dict[str, float]]:
        chosen = slice(None) if rows is None else rows
        values = metrics.measure(
            self.margins[chosen], self._patients.flagged[chosen], labels[chosen]
        )
        return {GLOBAL: values}

    def shortage(self, rows: IntArray | None, auto: list[Estimate]) -> str | None:
        prevalence = next(row.estimate for row in auto if row.metric == "prevalence")
        return shortage_of(len(self) if rows is None else len(rows), prevalence)

    def label_worth(self, metric: str) -> float:
        return readings(self._patients, self.risks)[metric].size / len(self)

    def forecasts(self, labels: IntArray) -> tuple[FloatArray, IntArray]:
        return self.risks[labels >= 0], labels[labels >= 0]

    def predictions(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"risk": self.risks, "flagged": (self.risks >= self.threshold).astype(int)}
        )


def _prevalence(options: Options) -> float | None:
    prior = parse_prior(options.class_prior, ["0", "1"])
    if prior is not None and not 0 < prior[1] < 1:
        raise InputError(
            "The class prior leaves only one outcome, so there is nothing to tell apart."
        )
    return options.prevalence if prior is None else float(prior[1])


def shortage_of(n: int, prevalence: float) -> str | None:
    rarer = max(min(prevalence, 1 - prevalence), 1e-6)
    needed = max(FEWEST_CASES, math.ceil(_FEWEST_EVENTS / rarer))
    if n >= needed:
        return None
    return (
        f"There are too few patients to say anything: {n}, of whom about {n * prevalence:.0f} are "
        f"expected to have the outcome. Collect at least {needed:,}, and ideally several hundred."
    )
