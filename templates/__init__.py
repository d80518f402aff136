"""Jinja templates, stylesheets and scripts."""
