# The stroke trial's predictors: the codes of its form, and the ranges that a clinician would expect.
age: {low: 16, high: 110}
sex: {categories: [F, M]}
delay_hours: {low: 0, high: 48}
consciousness: {categories: [F, D, U]}
symptoms_on_waking: {categories: [Y, N]}
atrial_fibrillation: {categories: [Y, N]}
ct_before_randomisation: {categories: [Y, N]}
infarct_visible_on_ct: {categories: [Y, N]}
heparin_prior_24h: {categories: [Y, N]}
aspirin_prior_3d: {categories: [Y, N]}
systolic_bp: {low: 60, high: 300}
face_deficit: {categories: [Y, N, C]}
arm_deficit: {categories: [Y, N, C]}
leg_deficit: {categories: [Y, N, C]}
dysphasia: {categories: [Y, N, C]}
hemianopia: {categories: [Y, N, C]}
visuospatial_disorder: {categories: [Y, N, C]}
brainstem_signs: {categories: [Y, N, C]}
other_deficit: {categories: [Y, N, C]}
stroke_subtype: {categories: [TACS, PACS, POCS, LACS, OTH]}
allocated_aspirin: {categories: [Y, N]}
allocated_heparin: {categories: [M, L, N]}
