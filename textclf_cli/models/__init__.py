"""Models: the architecture protocol, calibration, prediction and the model file."""
