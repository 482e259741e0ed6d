# The OFA paper's method on the built-in, simulated cohort. Its figures say nothing about hospitals.
ehr: {scale_pos_weight: 1, missing: extra_value}
ofa: {held_out: [simulated-09, simulated-19]}
