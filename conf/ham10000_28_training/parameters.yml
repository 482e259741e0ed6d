# How the way of training affects the estimators, on the data of ham10000_28.
image_data: ${env:FEDGAUGE_DATA,data/01_raw}/images/ham10000_28.npz
data_source: https://doi.org/10.7910/DVN/DBW86T (docs/data.md gives the arrays)
federation: [vidir_modern, vidir_molemax, vienna_dias]
images: {clients: 4}
