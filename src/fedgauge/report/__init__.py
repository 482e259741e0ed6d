"""Tables, figures and the HTML report. Nothing here estimates anything."""
