"""The release format, the data checks, and assessing a site with them."""
