"""Statistical disclosure control: what may leave a site, or enter a release.

`cells`, `extremes` and their neighbours are the rules, which the code that makes a summary applies.
Each summary's type declares its rules with `declarations.declares`. `gate.let_out` then checks the
finished value against that declaration, and refuses a type that has none. `tables.let_out_table`
does the same for a study's tables.
"""
