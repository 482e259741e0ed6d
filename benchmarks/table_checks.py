"""The data checks on real rows: sound sites, subpopulations and groups, and injected faults."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from benchmarks.faults import disordered_copies, faulty_copies, subpopulations
from fedgauge.assessment.checks.check import Check
from fedgauge.assessment.checks.site import checks_by_group
from fedgauge.assessment.checks.tables import TableChecks
from fedgauge.inputs.tables.schema import encode
from fedgauge.inputs.tables.table import table_from_frame
from fedgauge.release.trees import TreePredictor

_GROUP = 50


def problems(
    cells: pd.DataFrame, predictor: TreePredictor, groups: Mapping[str, np.ndarray] = {}
) -> list[Check]:
    table, schema = table_from_frame(cells, "rows"), predictor.schema
    checks = TableChecks(
        table, encode(table, schema, checked_later=True), schema, predictor.summary
    )
    return [check for check in checks_by_group(checks, groups, ()) if check.severity == "problem"]


def false_alarms(cells: pd.DataFrame, predictor: TreePredictor) -> Iterator[dict]:
    def row(on: str, found: list[Check], rule: str = "") -> dict:
        note = " ".join([rule, *(check.message for check in found)])
        return {"kind": "alarm", "on": on, "raised": bool(found), "note": note, "n": len(cells)}

    for rule, rows in subpopulations(cells, predictor.schema, predictor.summary.gain):
        yield row("subpopulations", problems(cells.iloc[rows], predictor), rule)
    if count := min(len(cells) // _GROUP, 12):
        parts = np.array_split(np.arange(len(cells)), count)
        groups = {f"part={number}": rows for number, rows in enumerate(parts)}
        yield row("sites in up to 12 groups", problems(cells, predictor, groups))


def faults(
    cells: pd.DataFrame, predictor: TreePredictor, rng: np.random.Generator
) -> Iterator[dict]:
    def row(fault: str, column: str, found: list[Check]) -> dict:
        caught = any(column in check.columns for check in found)
        return {
            "kind": "fault",
            "fault": fault,
            "column": column,
            "caught": caught,
            "n": len(cells),
        }

    about = cells, predictor.schema, predictor.summary.gain, rng
    copies = list(faulty_copies(*about))
    for fault, column, broken in [*copies, *disordered_copies(*about)]:
        yield row(fault, column, problems(broken, predictor))
    if len(cells) >= 4 * _GROUP:
        last = {"part=last": np.arange(len(cells) - _GROUP, len(cells))}
        readable = [copy for copy in copies if copy[0] != "two columns swapped"]
        for place in rng.permutation(len(readable))[:5]:
            _, column, broken = readable[place]
            mixed = pd.concat([cells[:-_GROUP], broken[-_GROUP:]])
            yield row("one group of 50 broken", column, problems(mixed, predictor, last))
