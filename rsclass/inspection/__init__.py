"""What a sample of a scene shows before any sweep: its fill, units and order of bands."""
