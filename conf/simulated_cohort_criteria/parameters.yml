# The simulated cohort, with the federation chosen by the OFA paper's four criteria.
criteria: {patients_above: 1000, min_events: 800, min_prevalence: 0.25, missing_below: 0.65}
