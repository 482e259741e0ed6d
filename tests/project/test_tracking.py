"""The names of MLflow's runs."""

import pytest

from fedgauge.parameters.study import Study
from fedgauge.project.tracking import run_name


@pytest.mark.parametrize(
    ("parameters", "part", "overridden", "name"),
    [
        ({}, ["__default__"], [], "defaults"),
        ({"out": "x", "runtime": {"workers": 2}, "data_source": "y"}, [], [], "defaults"),
        ({"table": "/home/a/ist.csv", "seed": 1}, ["ehr"], [], "seed=1, table=ist.csv"),
        ({"seed": 1, "ehr": {"rounds": 3}}, [], ["ehr.rounds"], "ehr.rounds=3, seed=1"),
        ({"federation": ["A", "B"]}, ["ofa", "ehr"], [], "ofa+ehr: federation=A+B"),
        ({"runtime": {"kind": "deployed"}}, [], [], "runtime.kind=deployed"),
    ],
)
def test_a_name_shows_what_differs_from_the_defaults(parameters, part, overridden, name):
    assert run_name(Study.parse(parameters), part, overridden) == name


def test_long_names_are_cut_and_stay_different():
    columns = [f"column_{number}" for number in range(100)]
    lists = dict.fromkeys(["federation", "predictors", "exclude_columns", "sheet"], "x" * 50)
    names = {
        run_name(Study.parse(lists | {"categorical_columns": columns[:count], "min_cell": cell}))
        for count in (99, 100)
        for cell in (5, 6)
    }
    assert len(names) == 4
    assert max(map(len, names)) == 200
