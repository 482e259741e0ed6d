# A line for each stage, on standard error. For a line for each node, set kedro.runner to INFO.
version: 1
disable_existing_loggers: false
formatters:
  plain: {format: "%(asctime)s %(levelname)s %(message)s", datefmt: "%H:%M:%S"}
handlers:
  console: {class: logging.StreamHandler, formatter: plain, stream: "ext://sys.stderr"}
loggers:
  kedro.runner: {level: WARNING}
  mlflow.pyfunc: {level: WARNING}
  mlflow.store: {level: WARNING}
  fedgauge: {level: INFO}
root: {handlers: [console], level: WARNING}
