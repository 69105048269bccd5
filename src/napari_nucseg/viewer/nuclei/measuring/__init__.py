"""The parts of the Measure widget."""
