"""What changed between two revisions, and why: `compare` turns two `Snapshot`s into `Changes`."""
