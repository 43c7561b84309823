"""The unit in which float32's errors are counted."""

#: The relative error of one float32 rounding.
ROUNDING = 2.0**-24
