"""Real tables with the scores of models that fedgauge did not train."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.places import data_folder

TABLES = ("ist_hospital", "ist_country", "mexico_covid", "eicu_demo")  # those with 20 sites
MODELS = {
    "logistic": LogisticRegression(C=0.1, max_iter=500),
    "forest": RandomForestClassifier(60, min_samples_leaf=10, random_state=0),
}
_TRAINING_SITES, _MOST_TRAINED_ON = 5, 8000


@cache
def scored_table(table: str, model: str, most: int | None = None) -> pd.DataFrame:
    """The sites that did not train the model, with `most` random patients of each."""
    rows = pd.read_csv(data_folder() / f"tables/{table}.csv.gz").sample(frac=1, random_state=0)
    rows = rows.groupby("center").head(most or len(rows))
    if model == "saps3":
        return rows.drop(columns=["date", "saps3_risk"]).rename(columns={"saps3": "score"})
    rows = rows.drop(columns="date", errors="ignore")
    inputs = pd.get_dummies(rows.drop(columns=["center", "label"]), dtype=float)
    trains = rows.center.isin(rows.center.value_counts().index[:_TRAINING_SITES]).to_numpy()
    some = np.flatnonzero(trains)[:_MOST_TRAINED_ON]
    steps = make_pipeline(SimpleImputer(), StandardScaler(), MODELS[model])
    steps.fit(inputs.iloc[some], rows.label.iloc[some])
    return rows[~trains].assign(score=steps.predict_proba(inputs[~trains])[:, 1])
