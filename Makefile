PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: setup run ui viz lint test test-quick test-long test-install deployment-demo bench bench-data bench-estimators bench-scores bench-monitor bench-assurance bench-network bench-federated bench-labels docs refit

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

run: setup
	$(BIN)/kedro run

# MLflow takes its view from the address, and otherwise from the browser's last choice.
ui: setup
	@echo 'Open http://127.0.0.1:5000/#/experiments/1/runs?workflowType=machine_learning&viewStateShareKey=fedgauge'
	MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI= MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false \
		$(BIN)/mlflow ui --backend-store-uri sqlite:///mlflow.db --host 127.0.0.1 --workers 1

viz: setup
	KEDRO_DISABLE_TELEMETRY=1 $(BIN)/kedro viz run

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest -n 2 --dist loadfile -m 'not long'

test-quick: setup
	$(BIN)/pytest -n 2 --dist loadfile -m 'not long and not slow'

test-long: test-install
	$(BIN)/pytest -n 2 --dist loadfile -m long

# From a wheel; `make test-install FROM=git` tries the committed tree by its git URL.
test-install: setup
	$(BIN)/python -m tools.try_install $(FROM)

docs: setup
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

deployment-demo: setup
	$(BIN)/python -m tools.deployment_demo

bench: setup
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.growth

bench-data: setup
	$(BIN)/python -m benchmarks.build_shifts
	$(BIN)/python -m benchmarks.table_runs

bench-estimators: setup
	$(BIN)/python -m benchmarks.estimators

bench-scores: setup
	$(BIN)/python -m benchmarks.score_releases
	$(BIN)/python -m benchmarks.survival

bench-monitor: setup
	$(BIN)/python -m benchmarks.monitoring

bench-assurance: setup
	$(BIN)/python -m benchmarks.assurance

bench-network: setup
	$(BIN)/python -m benchmarks.network

bench-federated: setup
	$(BIN)/python -m benchmarks.federated

bench-labels: setup
	$(BIN)/python -m benchmarks.labels

refit: setup
	$(BIN)/python -m benchmarks.refit
	$(BIN)/ruff format --quiet src/fedgauge/estimators/classifier/constants.py
