"""The examples in docstrings, run beside a release and an export."""

import doctest
import shutil
import sys

import numpy as np
import pytest

import fedgauge
from fedgauge.metrics.auc import auc
from tests import making

# `label` serves a page until it is interrupted; tests/labelling/test_labelling.py runs it.
PUBLIC = [getattr(fedgauge, n) for n in fedgauge.__all__ if n not in ("__version__", "label")]


@pytest.mark.parametrize("documented", [*PUBLIC, auc], ids=lambda found: found.__name__)
def test_the_example_runs(documented, ehr_run, tmp_path, monkeypatch):
    shutil.copytree(making.release_of(ehr_run), tmp_path / "release")
    making.new_site()[0].to_csv(tmp_path / "patients.csv", index=False)
    monkeypatch.chdir(tmp_path)
    names = vars(sys.modules[documented.__module__]) | {"fedgauge": fedgauge, "np": np}
    example = doctest.DocTestParser().get_doctest(documented.__doc__, names, "", None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert (failed, bool(tried)) == (0, True)
