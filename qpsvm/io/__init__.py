"""Files: data that is read, models that are saved, and exported programs."""
