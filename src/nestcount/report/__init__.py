"""Maps, figures and the HTML page."""
