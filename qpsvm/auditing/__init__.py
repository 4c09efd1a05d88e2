"""Judge answers that were found elsewhere: whether they are optimal, by how much not, and why."""
