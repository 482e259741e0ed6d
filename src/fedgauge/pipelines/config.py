"""Kedro's configuration loader, with `out` shared between the parameters and the catalog."""

from typing import Any

from kedro.config import MissingConfigException, OmegaConfigLoader

from fedgauge.errors import InputError


class StudyConfigLoader(OmegaConfigLoader):
    """Offers `${runtime_params:out}` to the catalog even when a study's file sets `out`."""

    def __getitem__(self, key: str) -> dict[str, Any]:
        try:
            return super().__getitem__(key)
        except MissingConfigException as error:
            if key == "parameters":
                raise InputError(
                    f"{error}. A study is a folder under conf/; check --env."
                ) from None
            raise

    def _get_runtime_value(self, variable: str, *default: Any) -> Any:
        if variable == "out" and "out" not in self.runtime_params:
            return self["parameters"].get("out", *default)
        return super()._get_runtime_value(variable, *default)
