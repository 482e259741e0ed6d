# Every result lies under the parameter `out`. Only `sites/` holds anything per patient.
_out: ${runtime_params:out,data}

# --- Your data, at the parameters `table` and `image_data`. Nothing writes these. ---

ehr.data_fingerprint: &table
  type: fedgauge.datasets.FingerprintDataset
  filepath: ${runtime_params:table,null}
  source: ${runtime_params:data_source,null}
  runtime: ${runtime_params:runtime.kind,local}
  metadata: {kedro-viz: {layer: raw}}

ehr.table:
  <<: *table
  type: fedgauge.datasets.RawTableDataset
  label_column: ${runtime_params:label_column,label}
  encoding: ${runtime_params:encoding,null}
  sheet: ${runtime_params:sheet,null}
  text_columns: ["${runtime_params:site_column,center}", "${runtime_params:id_column,null}"]

images.data_fingerprint: &images
  <<: *table
  filepath: ${runtime_params:image_data,null}
  layout: ${runtime_params:image_layout,null}
  track: images

images.image_data:
  <<: *images
  type: fedgauge.datasets.RawImagesDataset
  unpack_to: ${_out}/sites/unpacked

# --- The ehr track ---

ehr.site_tables:
  type: fedgauge.datasets.SiteStoresDataset
  filepath: ${_out}/sites/ehr
  made_by: data_prep
  metadata: {kedro-viz: {layer: sites}}

ehr.partition:
  type: fedgauge.datasets.StageDataset
  filepath: ${_out}/02_intermediate/ehr/partition.json
  made_by: data_prep
  shows: sites
  metadata: {kedro-viz: {layer: sites}}

ehr.schema:
  type: fedgauge.datasets.StageDataset
  filepath: ${_out}/03_primary/ehr/schema.json
  made_by: data_prep
  shows: splits
  metadata: {kedro-viz: {layer: schema}}

ehr.checkpoints:
  type: fedgauge.datasets.CheckpointsDataset
  filepath: ${_out}/06_models/ehr/checkpoints
  made_by: federated_training
  metadata: {kedro-viz: {layer: training}}

ehr.prediction_caches:
  type: fedgauge.datasets.PredictionCachesDataset
  filepath: ${_out}/sites/ehr
  made_by: federated_training
  metadata: {kedro-viz: {layer: training}}

ehr.training:
  type: fedgauge.datasets.StageDataset
  filepath: ${_out}/06_models/ehr/training.json
  made_by: federated_training
  shows: performance
  metadata: {kedro-viz: {layer: training}}

ehr.baseline_estimates:
  type: fedgauge.datasets.StageDataset
  filepath: ${_out}/07_model_output/ehr/baselines.json
  made_by: baselines
  metadata: {kedro-viz: {layer: estimates}}

ehr.pooled_performance:
  type: fedgauge.datasets.StageDataset
  filepath: ${_out}/07_model_output/ehr/pooled.json
  made_by: baselines
  shows: performance
  metadata: {kedro-viz: {layer: estimates}}

ehr.ofa_estimates:
  type: fedgauge.datasets.StageDataset
  filepath: ${_out}/07_model_output/ehr/ofa.json
  made_by: ofa
  metadata: {kedro-viz: {layer: estimates}}

ehr.autoencoder:
  type: fedgauge.datasets.CheckpointsDataset
  filepath: ${_out}/06_models/ehr/autoencoder
  made_by: ofa
  metadata: {kedro-viz: {layer: estimates}}

ehr.auto_estimates:
  type: fedgauge.datasets.StageDataset
  filepath: ${_out}/07_model_output/ehr/auto.json
  made_by: assessment
  metadata: {kedro-viz: {layer: release}}

ehr.release:
  type: fedgauge.datasets.ReleaseDataset
  filepath: ${_out}/06_models/ehr/release
  made_by: assessment
  metadata: {kedro-viz: {layer: release}}

ehr.estimates:
  type: kedro_mlflow.io.artifacts.MlflowArtifactDataset
  artifact_path: ehr
  dataset:
    type: fedgauge.datasets.EstimatesDataset
    filepath: ${_out}/08_reporting/ehr/estimates.csv
  metadata: {kedro-viz: {layer: reporting}}

ehr.tables:
  type: kedro_mlflow.io.artifacts.MlflowArtifactDataset
  artifact_path: ehr
  dataset:
    type: fedgauge.datasets.TablesDataset
    filepath: ${_out}/08_reporting/ehr/tables
  metadata: {kedro-viz: {layer: reporting}}

ehr.figures:
  type: kedro_mlflow.io.artifacts.MlflowArtifactDataset
  artifact_path: ehr
  dataset:
    type: fedgauge.datasets.FiguresDataset
    filepath: ${_out}/08_reporting/ehr/figures
  metadata: {kedro-viz: {layer: reporting}}

ehr.example_assessment:
  type: kedro_mlflow.io.artifacts.MlflowArtifactDataset
  artifact_path: ehr
  dataset:
    type: fedgauge.datasets.PageDataset
    filepath: ${_out}/08_reporting/ehr/example_assessment.html
  metadata: {kedro-viz: {layer: reporting}}

ehr.scores:
  type: kedro_mlflow.io.metrics.MlflowMetricsHistoryDataset
  prefix: ehr
  metadata: {kedro-viz: {layer: reporting}}

ehr.grid_search:
  type: kedro_mlflow.io.artifacts.MlflowArtifactDataset
  artifact_path: ehr
  dataset:
    type: fedgauge.datasets.TableDataset
    filepath: ${_out}/08_reporting/ehr/grid_search.csv
    made_by: tuning
  metadata: {kedro-viz: {layer: reporting}}

# --- The images track ---

images.site_images:
  type: fedgauge.datasets.SiteStoresDataset
  filepath: ${_out}/sites/images
  made_by: data_prep
  metadata: {kedro-viz: {layer: sites}}

images.partition:
  type: fedgauge.datasets.StageDataset
  filepath: ${_out}/02_intermediate/images/partition.json
  made_by: data_prep
  shows: sites
  metadata: {kedro-viz: {layer: sites}}

images.schema:
  type: fedgauge.datasets.StageDataset
  filepath: ${_out}/03_primary/images/schema.json
  made_by: data_prep
  shows: splits
  metadata: {kedro-viz: {layer: schema}}

images.checkpoints:
  type: fedgauge.datasets.CheckpointsDataset
  filepath: ${_out}/06_models/images/checkpoints
  made_by: federated_training
  metadata: {kedro-viz: {layer: training}}

images.prediction_caches:
  type: fedgauge.datasets.PredictionCachesDataset
  filepath: ${_out}/sites/images
  made_by: federated_training
  metadata: {kedro-viz: {layer: training}}

images.training:
  type: fedgauge.datasets.StageDataset
  filepath: ${_out}/06_models/images/training.json
  made_by: federated_training
  shows: performance
  metadata: {kedro-viz: {layer: training}}

images.baseline_estimates:
  type: fedgauge.datasets.StageDataset
  filepath: ${_out}/07_model_output/images/baselines.json
  made_by: baselines
  metadata: {kedro-viz: {layer: estimates}}

images.agreement_estimates:
  type: fedgauge.datasets.StageDataset
  filepath: ${_out}/07_model_output/images/agreement.json
  made_by: agreement_estimation
  metadata: {kedro-viz: {layer: estimates}}

images.auto_estimates:
  type: fedgauge.datasets.StageDataset
  filepath: ${_out}/07_model_output/images/auto.json
  made_by: assessment
  metadata: {kedro-viz: {layer: release}}

images.release:
  type: fedgauge.datasets.ReleaseDataset
  filepath: ${_out}/06_models/images/release
  made_by: assessment
  metadata: {kedro-viz: {layer: release}}

images.estimates:
  type: kedro_mlflow.io.artifacts.MlflowArtifactDataset
  artifact_path: images
  dataset:
    type: fedgauge.datasets.EstimatesDataset
    filepath: ${_out}/08_reporting/images/estimates.csv
  metadata: {kedro-viz: {layer: reporting}}

images.tables:
  type: kedro_mlflow.io.artifacts.MlflowArtifactDataset
  artifact_path: images
  dataset:
    type: fedgauge.datasets.TablesDataset
    filepath: ${_out}/08_reporting/images/tables
  metadata: {kedro-viz: {layer: reporting}}

images.figures:
  type: kedro_mlflow.io.artifacts.MlflowArtifactDataset
  artifact_path: images
  dataset:
    type: fedgauge.datasets.FiguresDataset
    filepath: ${_out}/08_reporting/images/figures
  metadata: {kedro-viz: {layer: reporting}}

images.scores:
  type: kedro_mlflow.io.metrics.MlflowMetricsHistoryDataset
  prefix: images
  metadata: {kedro-viz: {layer: reporting}}
