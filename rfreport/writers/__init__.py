"""Tables and reports as text and files. Nothing here computes geometry."""
