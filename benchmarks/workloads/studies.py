"""A study's stages, without Kedro and MLflow around them."""

from pathlib import Path

from fedgauge.federation.partition import partition_images, partition_table
from fedgauge.parameters import Study, Track
from fedgauge.pipelines.stages import layout_of, run_stage
from fedgauge.store.stages import Stage


def prepare(track: Track, study: Study) -> Stage:
    """Run data_prep, and keep its result for `prepared`."""
    layout_of(study, track).sites.replace(
        (partition_table if track == "ehr" else partition_images)(study)
    )
    stage = run_stage("data_prep", track, study)
    stage.write(Path(study.out, "prepared.json"))
    return stage


def prepared(study: Study) -> Stage:
    return Stage.read(Path(study.out, "prepared.json"))


def every_stage(track: Track, study: Study) -> None:
    """Every stage that reaches the sites. It leaves a release in the study's folder."""
    earlier = [prepare(track, study)]
    earlier.append(run_stage("federated_training", track, study, *earlier))
    paper = run_stage("ofa" if track == "ehr" else "agreement_estimation", track, study, *earlier)
    run_stage("baselines", track, study, *earlier)
    run_stage("assessment", track, study, *earlier, *([paper] if track == "ehr" else []))
