# One line for each node, on standard error. For more, lower a level to INFO or DEBUG.
version: 1
disable_existing_loggers: false
formatters:
  plain: {format: "%(asctime)s %(levelname)s %(message)s", datefmt: "%H:%M:%S"}
handlers:
  console: {class: logging.StreamHandler, formatter: plain, stream: "ext://sys.stderr"}
loggers:
  kedro.runner: {level: INFO}
  fedgauge: {level: INFO}
root: {handlers: [console], level: WARNING}
