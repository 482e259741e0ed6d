# The eICU demo: death in hospital. A site is a region and a bed count, not one hospital.
table: ${env:FEDGAUGE_DATA,data/01_raw}/tables/eicu_demo.csv.gz
data_source: https://physionet.org/content/eicu-crd-demo/ (docs/data.md gives the columns)
