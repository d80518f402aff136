"""What the templates show: figures as text, rows, and the geometry of the drawings."""
