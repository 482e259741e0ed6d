"""Users' tables and images as typed site data; splits; the built-in data."""
