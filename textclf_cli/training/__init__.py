"""From labelled records to a calibrated model, whatever the architecture."""
