import pytest

from tests import making

CODEBOOK = {
    "age": {"low": 18, "high": 110},
    "grade": {"categories": ["mild", "moderate", "severe"]},
    "lab": {"low": 0, "high": 100},
    "sex": {"categories": ["F", "M"]},
}


@pytest.fixture(scope="session")
def private():
    """The parameters of a private study of `making.patients`."""

    def parameters(epsilon=4, **others):
        privacy = {"epsilon": epsilon, "codebook": CODEBOOK}
        return {"ehr": {"model": "logistic"}, "privacy": privacy} | others

    return parameters


@pytest.fixture(scope="session")
def rows():
    return making.patients({"A": 1500, "B": 1500} | dict.fromkeys("CDEF", 500) | {"tiny": 3})
