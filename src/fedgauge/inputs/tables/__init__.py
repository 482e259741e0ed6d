"""Tables of patients: reading them, what their cells mean, and the schema."""
