"""Data checks: is a site's export broken, or are its cases only different?"""
