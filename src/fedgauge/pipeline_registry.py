"""The project's pipelines: a stage for both tracks, or a track through every stage."""

from kedro.pipeline import Node, Pipeline

from fedgauge.parameters import TRACKS
from fedgauge.pipelines import data_prep, estimation, reporting, training
from fedgauge.pipelines.stages import STUDY


def register_pipelines() -> dict[str, Pipeline]:
    nodes: dict[str, dict[str, list[Node]]] = {
        "data_prep": {track: data_prep.nodes(track) for track in TRACKS},
        "federated_training": {track: training.nodes(track) for track in TRACKS},
        "agreement_estimation": {"images": estimation.agreement_nodes()},
        "baselines": {track: estimation.baseline_nodes(track) for track in TRACKS},
        "ofa": {"ehr": estimation.ofa_nodes()},
        "assessment": {track: estimation.assessment_nodes(track) for track in TRACKS},
        "reporting": {track: reporting.nodes(track) for track in TRACKS},
    }
    stages = {
        stage: {
            track: Pipeline(own, namespace=track, parameters=STUDY)
            for track, own in by_track.items()
        }
        for stage, by_track in nodes.items()
    }
    tracks = {
        track: Pipeline([s[track] for s in stages.values() if track in s]) for track in TRACKS
    }
    return {
        "__default__": Pipeline(tracks.values()),
        **tracks,
        **{stage: Pipeline(by_track.values()) for stage, by_track in stages.items()},
        "tuning": Pipeline(training.tuning_nodes(), namespace="ehr", parameters=STUDY),
    }
