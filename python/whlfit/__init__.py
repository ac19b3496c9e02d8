"""whlfit is a native program. This package only makes `python -m whlfit` start it."""
