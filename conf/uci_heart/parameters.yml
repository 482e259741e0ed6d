# Heart disease at four hospitals. One outside site is too few for OFA's line.
table: ${env:FEDGAUGE_DATA,data/01_raw}/tables/uci_heart.csv.gz
data_source: https://doi.org/10.24432/C52P4X (docs/data.md gives the columns)
federation_size: 3
