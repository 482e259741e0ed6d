# Runs go to a SQLite file in the project's folder, so no server is needed. To use a server of your
# own, set MLFLOW_TRACKING_URI.
server:
  mlflow_tracking_uri: ${env:MLFLOW_TRACKING_URI,'sqlite:///mlflow.db'}
tracking:
  experiment:
    name: fedgauge
  params:
    long_params_strategy: truncate
ui:
  host: 127.0.0.1
  port: "5000"
