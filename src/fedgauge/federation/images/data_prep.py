"""data_prep for images: agree on their shape and classes, and have each site split its cases."""

from fedgauge.federation.messages import Empty
from fedgauge.federation.preparation import Prepared, PrepareRequest, enrol, prepare_sites
from fedgauge.federation.site import Hello, HelloRequest, Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.images.image_sets import with_classes
from fedgauge.inputs.images.schema import ImageSchema, ImageSummary, agree_image_schema
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.patients import Patients
from fedgauge.records import Json


def data_prep(task: Task) -> Json:
    roster = enrol(task, hello)
    summaries = task.sites.ask(describe, roster.federation, Empty())
    schema = agree_image_schema(list(summaries.values()), task.study.images.image_size)
    prepared = prepare_sites(task, prepare, roster, schema)
    splits = [{"site": site, **reply.rows} for site, reply in prepared.items()]
    return {"roster": roster, "schema": schema, "splits": splits, "warnings": []}


@at_site("query")
def hello(site: Site, request: HelloRequest) -> Hello:
    if not request.details:
        return site.hello()
    images = site.store.images()
    patients = Patients.of(images.groups)
    if patients.count < site.min_cell:
        return site.hello()
    labelled = patients.count_with(images.labels != UNLABELLED)
    return site.hello(n=patients.count, labelled=labelled if labelled >= site.min_cell else 0)


@at_site("query")
def describe(site: Site, request: Empty) -> ImageSummary:
    site.require_trainer()
    images = site.store.images()
    site.require_enough(Patients.of(images.groups))
    return ImageSummary.of(images)


@at_site("query")
def prepare(site: Site, request: PrepareRequest[ImageSchema]) -> Prepared:
    images = with_classes(site.store.images(), request.agreed.class_names)
    split = site.split(images.labels, images.groups, request.federates)
    arrays = {"labels": images.labels, "split": split, "patients": images.groups}
    site.store.write_prepared(site.key, arrays, {"schema": request.agreed})
    return Prepared.of(split)
