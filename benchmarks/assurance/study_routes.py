"""The releases of private studies, and of those that leave one site out. Each job runs its own."""

from pathlib import Path

import numpy as np

from benchmarks.assurance.table_routes import MOST_PATIENTS, Site, dealt, export
from benchmarks.federated.studies import public_table, study_of
from fedgauge.errors import InputError
from fedgauge.records import Json
from tools.studies import layout_of, run_track

MEMBERS = 5


def study_sites(
    table: str, parameters: Json, outside: int, rng: np.random.Generator, folder: Path
) -> list[Site]:
    """Run a study at random sites, some of them `outside`, and list other sites to assess."""
    rows = (
        public_table(table).sample(frac=1, random_state=rng).groupby("center").head(MOST_PATIENTS)
    )
    sources, targets = dealt(rows, MEMBERS + outside, rng, "")
    if not targets:
        return []
    study = study_of(rows[rows.center.isin(sources)], sources[:MEMBERS], folder, parameters)
    try:
        run_track(study, "ehr", pooled=False)
    except InputError as error:
        print(f"A study of {table} made no release: {error}")
        return []
    release = layout_of(study, "ehr").release
    return [Site(release, export(rows[rows.center == site])) for site in targets]
